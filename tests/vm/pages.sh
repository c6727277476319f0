# shellcheck shell=bash
# For the scenarios that play a page of the manual. It is sourced on the host.

checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")

# share_page PAGE: gives the guest the page, and what plays it.
share_page() {
    cp -r "$checkout/tests/vm/play-page" "$checkout/tests/vm/stand-ins" share/
    cp "$checkout/$1" share/page.md

    # The scripts that .ci/run runs on the host do nothing in the guest. Any other is missing there, and fails.
    mkdir -p share/home/scripts
    grep -oE '\bscripts/[a-z-]+' "$checkout/.ci/run" | while read -r script; do
        install <(echo '#!/bin/sh') "share/home/$script"
    done
}

# shellcheck shell=bash
# The commands of the README.

prepare_on_host() {
    # shellcheck source=tests/vm/pages.sh
    source "${here:?}/pages.sh"
    share_page README.md
    tar -C installed --owner=0 --group=0 -cf share/installed.tar .
}

play_in_guest() {
    step "the README's commands leave an enabled service with two simulated devices ready"
    ./play-page page.md
    systemctl is-enabled tpud
    holds '.devices | length == 2 and all(.simulated and .state == "ready")' tpuctl --json list
}

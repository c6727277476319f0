# shellcheck shell=bash
# The life of the package that scripts/build-package has built, and the commands of the getting-started page.

prepare_on_host() {
    # shellcheck source=tests/vm/pages.sh
    source "${here:?}/pages.sh"
    share_page docs/getting-started.md
    install -D -t share/home/build-package "${TPUD_PACKAGE_DIR:-$checkout/build-package}"/tpud_*.deb

    mkdir share/downloads
    cp share/firmware.bin share/downloads/apex_latest_single_ep.bin
    seq --format='bird %g' 965 >share/downloads/inat_bird_labels.txt
    /usr/bin/python3 -B - <<'END'
from pathlib import Path
from PIL import Image
from support.models import Model, Tensor

name = "mobilenet_v2_1.0_224_inat_bird_quant"
Model(name, inputs=[Tensor((1, 224, 224, 3))], outputs=[Tensor((1, 965))]).write(Path("share/downloads"))
Image.new("RGB", (640, 480), "red").save("share/downloads/parrot.jpg")
END
}

play_in_guest() {
    install_beside_googles_rule
    purge
    get_started
    reinstall
    shut_down
    remove
    purge
}

install_package() { dpkg --install home/build-package/tpud_*.deb; }
state_is() { holds ".devices | map(.state) == [\"$1\"]" tpuctl --json list; }
scrape() { curl -fsS http://127.0.0.1:9780/metrics; }
main_pid() { systemctl show --value --property=MainPID "$1"; }

install_beside_googles_rule() {
    step 'install: the service runs, and the stick and libedgetpu are as they were'
    local node mode transfers
    echo 'SUBSYSTEM=="usb", ATTRS{idVendor}=="1a6e", GROUP="plugdev"' >/lib/udev/rules.d/60-libedgetpu1-std.rules
    eventually lsusb -d 1a6e:089a
    node=$(lsusb -d 1a6e:089a | awk '{ printf "/dev/bus/usb/%s/%03d", $2, $4 }')
    udevadm control --reload
    udevadm trigger --settle "$node"
    mode=$(stat -c %a "$node")
    transfers=$(emulator status 0 | jq .transfers)

    install_package
    systemctl is-enabled tpud
    systemctl is-active tpud
    fails systemctl is-enabled tpud-exporter
    fails systemctl is-active tpud-exporter
    eventually state_is off
    holds ".transfers == $transfers" emulator status 0
    diff <(stat -c '%U:%G %a' "$node") <(echo "tpud:plugdev $mode")
    ls /usr/lib/*/tpud/libedgetpu.so.1
    ldconfig
    fails grep -q libedgetpu /etc/ld.so.cache
}

get_started() {
    step 'the getting-started page: package, groups, firmware, initialize, run, scrape'
    emulator model share/downloads/mobilenet_v2_1.0_224_inat_bird_quant_edgetpu.tflite >/dev/null
    ./play-page page.md | tee /tmp/output | grep -vE '^(# |tpud_)'
    state_is ready
    grep -qE 'bird [0-9]+' /tmp/output
    grep -qE '^tpud_inferences_total\{.*result="ok".*\} 1$' /tmp/output
}

reinstall() {
    step 'reinstall: both services restart, with the configuration, the firmware and the choices as they were'
    local daemon exporter
    tpuctl set --clock low
    daemon=$(main_pid tpud)
    exporter=$(main_pid tpud-exporter)
    cp /etc/tpud/tpud.toml /tmp/edited.toml

    install_package
    [[ $(main_pid tpud) != "$daemon" && $(main_pid tpud-exporter) != "$exporter" ]]
    cmp /etc/tpud/tpud.toml /tmp/edited.toml
    emulator unplug 0 >/dev/null
    eventually state_is missing
    emulator replug 0 >/dev/null
    eventually holds '.devices[0] | .state == "ready" and .clock == "low"' tpuctl --json list
    eventually scrape
}

shut_down() {
    step 'systemctl stop and start, then tpuctl shutdown'
    systemctl --quiet stop tpud
    systemctl start tpud
    tpuctl wait tpu0 --timeout 180
    tpuctl shutdown
    state_is off
    holds .asleep emulator status 0
}

remove() {
    step 'remove: the services stop, and the configuration and the state stay'
    dpkg --remove tpud
    fails systemctl is-active tpud tpud.socket tpud-guest.socket tpud-exporter
    ls /etc/tpud/tpud.toml /var/lib/tpud/state.json
}

purge() {
    step 'purge: nothing is left'
    local left
    dpkg --purge tpud
    fails pidof tpud tpuctl
    left=$(find /etc /run/tpud /usr/bin /usr/lib/{systemd,udev} /var/lib -name '*tpu[dc]*' 2>/dev/null || true)
    echo "$left"
    [[ -z $left ]]
}

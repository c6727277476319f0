# shellcheck shell=bash
# The life of the service, as `meson install` installs it.

prepare_on_host() {
    tar -C installed --owner=0 --group=0 -cf share/installed.tar .
    /usr/bin/python3 -B - <<'END'
from pathlib import Path
from support.emulator import output_pattern, seed_of
from support.models import Model, Tensor, noise

model = Model("camera", inputs=[Tensor((1, 224, 224, 3))], outputs=[Tensor((1, 5000))], parameter_bytes=3 << 20)
model.write(Path("share"))
frame = noise("frame", model.inputs[0].size)
Path("share/frame.raw").write_bytes(frame)
Path("share/expected.raw").write_bytes(output_pattern(model.outputs[0].size, seed_of(frame)))
END
}

play_in_guest() {
    install_files
    start_beside_a_cold_stick
    initialize_from_the_bootloader
    check_who_may_do_what
    run_through_faults
    unplug_and_replug
    restart_under_a_bind_mount
    freeze
    check_the_journal
    shut_down
    stop
}

readonly no_daemon=3 not_permitted=4

device() { holds ".devices | length == 1 and (.[0] | .name == \"tpu0\" and ($1))" tpuctl --json list; }
stick() { holds "$1" emulator status 0; }
property() { systemctl show --value --property="$1" tpud.service; }
property_is() { [[ $(property "$1") == "$2" ]]; }

install_files() {
    step 'install'
    tar -C / --keep-directory-symlink --no-overwrite-dir -xf installed.tar
    systemd-sysusers
    systemctl daemon-reload
    udevadm control --reload
    eventually lsusb -d 1a6e:089a
    udevadm trigger --subsystem-match=usb --settle

    echo "firmware-sha256 = \"$(sha256sum <firmware.bin | cut -d' ' -f1)\"" >>/etc/tpud/tpud.toml
}

start_beside_a_cold_stick() {
    step 'systemctl start: the daemon is confined, and leaves the stick alone'
    local transfers status
    transfers=$(emulator status 0 | jq .transfers)
    systemctl start tpud
    eventually device '.state == "off"'
    stick ".transfers == $transfers"

    status=/proc/$(property MainPID)/status
    fails grep -qP '^Uid:\t0\t' "$status"
    grep -qxP 'CapEff:\t0+' "$status"
    grep -qxP 'NoNewPrivs:\t1' "$status"
    grep -qxP 'Seccomp:\t2' "$status"
}

initialize_from_the_bootloader() {
    step 'tpuctl initialize: from the bootloader to ready, with a temperature'
    emulator temperature 0 47.3 >/dev/null
    tpuctl firmware import firmware.bin
    tpuctl initialize
    device '.state == "ready" and .simulated == false'
    stick '.id == "18d1:9302" and .started and .boots == 1'
    eventually device '.temperature_celsius | . > 47 and . < 48'
    tpuctl doctor
}

check_who_may_do_what() {
    step 'the groups tpu and tpu-admin decide who may look and who may manage'
    local nobody=(setpriv --reuid=nobody --regid=nogroup)
    exits_with "$not_permitted" "${nobody[@]}" --clear-groups tpuctl list
    "${nobody[@]}" --groups=tpu tpuctl list
    exits_with "$not_permitted" "${nobody[@]}" --groups=tpu tpuctl initialize
    "${nobody[@]}" --groups=tpu,tpu-admin tpuctl initialize
}

run_into() { tpuctl run camera_edgetpu.tflite frame.raw --output "$1" >/dev/null; }
is_right() { tail -c "$(stat -c %s expected.raw)" "$1/out0.npy" | cmp - expected.raw; }

run_through_faults() {
    step 'tpuctl run: the right result, before and after a hang'
    emulator model share/camera_edgetpu.tflite >/dev/null
    emulator mix_inputs 0 >/dev/null
    run_into /tmp/before
    is_right /tmp/before
    emulator hang 0 >/dev/null
    eventually run_into /tmp/after
    is_right /tmp/after
    stick '.faults_armed == 0 and .caching_runs >= 2'

    step 'a notice on the interrupt endpoint is reported'
    emulator notice 0 bus_error >/dev/null
    eventually journalctl --unit=tpud.service --grep='internal bus'
    tpuctl wait tpu0 --timeout 180
}

unplug_and_replug() {
    step 'unplug and replug: ready again under the same name'
    emulator unplug 0 >/dev/null
    eventually device '.state == "missing"'
    emulator replug 0 >/dev/null
    tpuctl wait tpu0 --timeout 180
    device '.state == "ready"'
    stick '.started and .boots == 2'
}

restart_under_a_bind_mount() {
    step "systemctl restart: a container's mount of the guest folder still connects"
    local guest=(tpuctl --socket /mnt/tpud.sock)
    mount --bind /run/tpud/guest /mnt
    "${guest[@]}" status >/dev/null
    systemctl restart tpud
    "${guest[@]}" wait tpu0 --timeout 180
    exits_with "$not_permitted" "${guest[@]}" shutdown
}

freeze() {
    step 'a frozen daemon is restarted by the watchdog'
    kill -STOP "$(property MainPID)"
    eventually property_is NRestarts 1
    tpuctl wait tpu0 --timeout 180
    journalctl --sync
    journalctl --unit=tpud.service --grep='Watchdog timeout' --quiet
}

check_the_journal() {
    step 'the journal has priorities: the unplug stands out from ordinary lines'
    # shellcheck disable=SC2016
    holds '(map(select(.MESSAGE | test("missing")).PRIORITY) | length > 0 and all(. <= "4")) and
        (map(select(.MESSAGE | test("ready")).PRIORITY) | any(. == "6"))' journal
}

journal() { journalctl --output=json --output-fields=MESSAGE,PRIORITY _COMM=tpud | jq --slurp .; }

shut_down() {
    step 'tpuctl shutdown: the core sleeps, and the daemon stays'
    tpuctl shutdown
    device '.state == "off"'
    stick '.asleep'
}

stop() {
    step 'systemctl stop: the device is parked, and no socket starts the daemon again'
    tpuctl initialize
    systemctl --quiet stop tpud
    property_is Result success
    stick '.asleep'
    # The sockets stop after the service, and systemctl does not wait for them.
    eventually fails systemctl is-active tpud.socket tpud-guest.socket
    exits_with "$no_daemon" tpuctl status
    exits_with "$no_daemon" tpuctl --socket /mnt/tpud.sock status
    property_is ActiveState inactive

    step 'systemctl start: the mount has outlasted the stop'
    systemctl start tpud
    tpuctl --socket /mnt/tpud.sock wait tpu0 --timeout 180
    systemctl --quiet stop tpud
}

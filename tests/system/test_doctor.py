"""Each cause that `tpuctl doctor` tells apart."""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.daemon import wait_until

CLAIM_THE_STICK = """
import fcntl, struct, sys
with open("/proc/self/comm", "w") as name:
    name.write("camera\\033[2J")
with open(sys.argv[1], "r+b", buffering=0) as node:
    USBDEVFS_CLAIMINTERFACE = 0x8004550F
    fcntl.ioctl(node, USBDEVFS_CLAIMINTERFACE, struct.pack("I", 0))
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(params=["running", "stopped"])
def either(request, coral):
    """A rig whose daemon has seen the stick and kept the firmware, and may since have stopped."""

    def make(**options):
        rig = coral(**options).start()
        if request.param == "stopped":
            rig.stop()
        return rig

    return make


def failing(findings):
    """The reasons that fail, apart from the daemon's being stopped."""
    return {reason for reason, each in findings.items() if each["severity"] == "fail"} - {"daemon_not_running"}


def test_a_cold_stick_is_healthy_and_a_ready_one_too(coral):
    rig = coral().start()
    findings = rig.doctor(code=0)
    assert findings.keys() == {"daemon_running", "bootloader"}
    assert (findings["bootloader"]["device"], findings["bootloader"]["location"]) == ("tpu0", "usb 2-1")
    assert rig.emulator.trace() == []

    assert rig.initialize().doctor(code=0).keys() == {"daemon_running", "ready"}
    assert "tpu0 (usb 2-1): ready, at 39.8 °C" in rig.tpuctl("doctor").stdout
    rig.call("shutdown")
    assert rig.doctor(code=0).keys() == {"daemon_running", "not_initialized"}


def test_daemon_not_running(coral):
    findings = coral().doctor(code=1)
    assert "tpud --socket" in findings["daemon_not_running"]["hint"]
    assert findings["bootloader"]["severity"] == "ok"


@pytest.mark.parametrize("running", [True, False])
def test_no_stick(coral, running):
    rig = coral()
    rig.stick.unplug()
    if running:
        rig.start()
    assert "no_stick" in failing(rig.doctor(code=1))


def test_a_stick_gone_missing(either):
    rig = either()
    rig.stick.unplug()
    if rig.process:
        rig.wait_for("tpu0", state="missing")
    findings = rig.doctor(code=1)
    assert failing(findings) == {"missing"}
    assert (findings["missing"]["device"], findings["missing"]["location"]) == ("tpu0", "usb 2-1")
    assert "last seen 20" in findings["missing"]["message"]
    assert "cable and the power supply" in findings["missing"]["hint"]


@pytest.mark.parametrize(
    ("node", "reason", "remedy"), [("absent", "node_absent", "container"), ("denied", "no_permission", "udev")]
)
def test_an_absent_node_is_told_from_a_forbidden_one(either, node, reason, remedy):
    rig = either()
    rig.stick.node(node)
    if rig.process:
        wait_until(lambda: reason in rig.concerns())
    findings = rig.doctor(code=1)
    assert failing(findings) == {reason}
    assert rig.stick.status()["node"] in findings[reason]["message"]
    assert remedy in findings[reason]["hint"]


def test_the_node_is_judged_by_what_the_daemon_can_open(coral):
    rig = coral(start="warm").start()
    # As in a container that has only the socket: sysfs shows the stick, and /dev does not.
    with tempfile.TemporaryDirectory() as container:
        (Path(container) / "sys").symlink_to(Path(rig.env["UMOCKDEV_DIR"]) / "sys")
        (Path(container) / "dev/bus/usb").mkdir(parents=True)
        env = rig.env | {"UMOCKDEV_DIR": container}
        assert rig.tpuctl_json("doctor", env=env)["health"] == "ok"
        rig.stop()
        assert "node_absent" in rig.tpuctl("--json", "doctor", *rig.stand_in_flags(), env=env).stdout


def test_the_name_that_an_unused_stick_leaves_behind_when_it_moves_is_only_a_warning(coral):
    rig = coral(speed=2).start()
    rig.stick.replug(port="3", speed=3)
    rig.wait_for("tpu0", state="missing")
    rig.wait_for("tpu1", state="off")
    finding = rig.initialize().doctor(code=0)["missing"]
    assert (finding["device"], finding["severity"]) == ("tpu0", "warn")
    assert "moved" in finding["hint"]


def test_a_wedged_stick_that_was_shut_down_has_one_remedy(coral):
    rig = coral(start="warm").initialize()
    rig.stick.wedge()
    rig.wait_for("tpu0", state="failed")
    rig.call("shutdown")
    assert rig.doctor(code=1).keys() == {"daemon_running", "wedged"}


@pytest.mark.parametrize(("start", "severity"), [("dfu", "fail"), ("warm", "warn")])
def test_firmware_missing(either, start, severity):
    rig = either(firmware=False, start=start)
    finding = rig.doctor(code=int(severity == "fail" or not rig.process))["firmware_missing"]
    assert finding["severity"] == severity
    assert "driver/usb/apex_latest_single_ep.bin from github.com/google-coral/libedgetpu" in finding["hint"]


@contextlib.contextmanager
def another_program(rig):
    command = [sys.executable, "-c", CLAIM_THE_STICK, rig.stick.status()["node"]]
    with subprocess.Popen(command, env=rig.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        assert program.stdout.readline()
        yield program


def test_the_program_that_holds_a_stick_is_named(either):
    rig = either(start="warm")
    with another_program(rig) as program:
        findings = rig.doctor(code=1)
        text = rig.tpuctl("doctor", *rig.stand_in_flags()).stdout
    assert failing(findings) == {"held"}
    assert f"camera\033[2J (pid {program.pid})" in findings["held"]["message"]
    assert f"(pid {program.pid})" in text and "\033" not in text


def test_a_usb_2_link_is_a_warning(either):
    rig = either(speed=2)
    finding = rig.doctor(code=0 if rig.process else 1)["usb2"]
    assert finding["severity"] == "warn"
    assert "USB 3 cable" in finding["hint"]


def test_too_hot(coral):
    rig = coral(start="warm").initialize()
    rig.stick.temperature(101)
    wait_until(lambda: "too_hot" in rig.concerns())
    assert failing(rig.doctor(code=1)) == {"too_hot"}

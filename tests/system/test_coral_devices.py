"""What happens to sticks in the field, played on the emulator."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.coral import EXHAUSTIVE
from support.daemon import wait_until
from support.programs import TPUCTL


def after_a_look(rig):
    """Returns once the daemon's periodic look at its devices has come round: the last stick, ready, is then probed."""
    witness = rig.emulator.sticks[-1]
    before = witness.status()["transfers"]
    wait_until(lambda: witness.status()["transfers"] > before, "a probe")


def traffic_of(rig, stick):
    return [line for line in rig.emulator.trace() if line["stick"] == stick]


def sysfs(rig):
    return Path(rig.env["UMOCKDEV_DIR"]) / "sys"


def test_there_is_no_traffic_to_a_stick_that_is_unadopted_or_held(coral):
    rig = coral(sticks=4, start="warm")
    rig.emulator.sticks[1].replug("dfu")
    rig.emulator.sticks[2].foreign("claim")
    rig.initialize("tpu3")
    assert rig.call("initialize", devices=["tpu2"])["devices"][0]["error"]["reason"] == "held"
    assert not rig.call("reset", devices=["tpu2"])["success"]
    after_a_look(rig)
    rig.doctor(code=1)
    assert rig.states() == {"tpu0": "off", "tpu1": "off", "tpu2": "external", "tpu3": "ready"}
    assert rig.call("shutdown")["success"]
    assert rig.stop() == 0
    assert {line["stick"] for line in rig.emulator.trace()} == {3}


def test_the_daemon_runs_with_no_usb_bus(coral):
    rig = coral()
    shutil.rmtree(sysfs(rig) / "bus/usb")
    assert rig.start().devices() == {}
    assert not rig.call("initialize")["success"]


def test_a_stick_that_vanishes_stays_listed(coral):
    rig = coral(start="warm").initialize()
    before = rig.devices()["tpu0"]
    rig.stick.unplug()
    after = rig.wait_for("tpu0", state="missing", health="fail")
    assert (after["port"], after["location"]) == (before["port"], before["location"])
    assert after["last_seen"] >= before["last_seen"]
    assert after["temperature_celsius"] is None


def test_a_stick_shut_down_straight_after_a_replug_is_off_and_not_missing(coral):
    rig = coral(start="warm").initialize()
    rig.stick.replug("warm")
    assert rig.initialize("tpu0").call("shutdown")["devices"][0]["state"] == "off"


def test_the_daemon_and_a_client_may_start_before_the_stick(coral):
    rig = coral("--auto-initialize")
    rig.stick.unplug()
    with subprocess.Popen([TPUCTL, "wait", "--timeout", "60"], env=rig.env, stdout=subprocess.DEVNULL) as client:
        assert rig.start().devices() == {}
        assert client.poll() is None
        rig.stick.replug()
        assert client.wait() == 0
    assert rig.states() == {"tpu0": "ready"}


def test_one_initialize_is_enough_behind_a_slow_hub(coral):
    rig = coral()
    rig.stick.replug(port="4.2")
    rig.stick.fail_opens(2)
    rig.stick.enumeration_ms(10_000 if EXHAUSTIVE else 1200)
    rig.initialize()
    assert rig.states() == {"tpu0": "ready"}
    assert rig.stick.status()["boots"] == 1


@pytest.mark.parametrize(
    ("start", "resets"), [("dfu", 1), ("halfway", 2), ("warm", 0), ("abandoned", 0), ("interrupted", 0)]
)
def test_a_stick_starts_from_wherever_it_was_left(coral, start, resets):
    rig = coral(start=start)
    rig.stick.slow_polls(3)
    rig.stick.unknown_bits()
    device = rig.initialize().devices()["tpu0"]
    assert (device["health"], device["temperature_celsius"], device["faults"]) == ("ok", 39.8, 0)
    status = rig.stick.status()
    assert (status["started"], status["clock"], status["resets"]) == (True, "high", resets)

    assert rig.call("shutdown")["success"]
    status = rig.stick.status()
    assert (status["asleep"], status["claimed"], status["handles"]) == (True, False, 0)


def test_a_cold_stick_is_healthy(coral):
    device = coral().start().devices()["tpu0"]
    assert (device["state"], device["health"], device["bootloader"]) == ("off", "ok", True)


def test_a_wedged_stick_gets_one_alert_no_reset_and_comes_back_after_a_replug(coral):
    rig = coral(sticks=2, start="warm").initialize()
    rig.stick.wedge()
    rig.wait_for("tpu0", state="failed")
    assert "unplug" in rig.concerns()["wedged"]["hint"]
    status = rig.stick.status()
    after_a_look(rig)
    assert rig.stick.status() == status
    assert (status["resets"], status["attached"], status["claimed"]) == (0, True, False)
    assert len(rig.events(severity="fail")) == 1

    rig.stick.replug()
    rig.wait_for("tpu0", state="ready", health="ok")


def test_a_fault_while_idle_is_counted_repaired_and_recorded(coral):
    faults = [["fail_idle"], ["stale_event"], ["notice", "fatal"], ["notice", "bus_error"], ["notice", "self_test"]]
    rig = coral("--clock", "medium", sticks=len(faults), start="warm").initialize()
    for number, (verb, *arguments) in enumerate(faults):
        rig.emulator.command(verb, number, *arguments)
    for number, stick in enumerate(rig.emulator.sticks):
        rig.wait_for(f"tpu{number}", state="ready", faults=1)
        assert stick.status()["resets"] == 0
        (event,) = rig.events(type="fault", device=f"tpu{number}")
        assert (event["reason"], event["temperature_celsius"], event["clock"]) == ("transfer_failed", 39.8, "medium")
        assert event["load"] == 0


def test_a_thermal_warning_is_acknowledged_and_a_thermal_shutdown_is_a_fault(coral):
    rig = coral(sticks=2, start="warm").initialize()
    rig.emulator.sticks[0].notice("thermal_warning")
    rig.emulator.sticks[1].notice("thermal_shutdown")
    wait_until(lambda: rig.events(device="tpu1", type="fault", reason="too_hot"))
    wait_until(lambda: "thermal warning" in rig.log())
    assert "top_level_int_3_status" in [line.get("name") for line in traffic_of(rig, 0)]
    assert rig.devices()["tpu0"]["faults"] == 0


def test_five_resets_are_flapping_even_while_ready(coral):
    rig = coral(start="warm").initialize()
    for count in range(5):
        assert "flapping" not in rig.concerns(), count
        assert rig.call("reset", devices=["tpu0"])["success"]
    assert rig.wait_for("tpu0", state="ready")["health"] == "warn"
    assert "power supply" in rig.doctor(code=0)["flapping"]["hint"]
    assert {event["reason"] for event in rig.events(type="reset")} == {"requested"}


def test_a_stick_that_another_program_takes_is_left_to_it(coral):
    rig = coral(sticks=2, start="warm").initialize()
    rig.stick.foreign("take")
    rig.wait_for("tpu0", state="external")
    wait_until(lambda: rig.stick.status()["handles"] == 0)
    traffic = traffic_of(rig, 0)
    after_a_look(rig)
    assert traffic_of(rig, 0) == traffic
    assert rig.stick.status()["resets"] == 0
    assert [event["reason"] for event in rig.events(type="reset")] == ["foreign"]

    # tpud holds off for 5 s.
    if EXHAUSTIVE:
        rig.stick.foreign("release")
        rig.wait_for("tpu0", state="ready")


def test_a_reset_by_another_program_is_told_from_ours(coral):
    rig = coral(start="warm").initialize()
    reset = "import fcntl, sys; fcntl.ioctl(open(sys.argv[1], 'r+b', buffering=0), USBDEVFS_RESET := 0x5514)"
    assert rig.emulator.run("/usr/bin/python3", "-c", reset, rig.stick.status()["node"]).returncode == 0
    device = rig.wait_for("tpu0", state="external")
    assert (device["resets"]["foreign"], device["resets"]["fault"]) == (1, 0)
    assert rig.stick.status()["resets"] == 1


def test_shutdown_does_not_stop_a_core_that_was_just_taken(coral):
    rig = coral(start="warm").initialize()
    rig.stick.foreign("take")
    taken_at = len(rig.emulator.trace())
    assert rig.call("shutdown")["success"]
    assert [line for line in rig.emulator.trace()[taken_at:] if line.get("dir") == "out"] == []


def test_one_entry_through_initialize_reset_replug_and_a_move(coral):
    rig = coral().initialize()
    first = rig.devices()["tpu0"]
    assert rig.call("reset", devices=["tpu0"])["success"]
    for boots, port in (2, None), (3, "3.1"):
        rig.stick.replug(port=port)
        wait_until(lambda boots=boots: rig.stick.status()["boots"] == boots)
        device = rig.wait_for("tpu0", state="ready")
    assert rig.devices().keys() == {"tpu0"}
    assert (device["device_id"], device["location"]) == (first["device_id"], "usb 2-3.1")
    assert (device["resets"]["requested"], device["resets"]["replugged"]) == (1, 2)


@pytest.mark.parametrize(
    ("usb3_chain", "usb3_port", "usb2_chain", "usb2_port"),
    [
        ("2", "usb2/2-0:1.0/usb2-port2", "5", "usb1/1-0:1.0/usb1-port5"),
        ("2.4", "usb2/2-2/2-2:1.0/2-2-port4", "5.4", "usb1/1-5/1-5:1.0/1-5-port4"),
    ],
)
def test_the_two_halves_of_a_socket_are_one_port(coral, usb3_chain, usb3_port, usb2_chain, usb2_port):
    rig = coral()
    rig.stick.replug(port=usb3_chain)
    half = sysfs(rig) / "devices/pci0000:00/0000:00:14.0" / usb3_port
    half.mkdir(parents=True)
    (half / "peer").symlink_to("../" * (usb3_port.count("/") + 1) + usb2_port)
    assert rig.start().devices()["tpu0"]["port"] == f"pci0000:00/0000:00:14.0/usb2/{usb2_chain}"

    # The daemon is kept from seeing the port empty, so that the device's state does not change.
    rig.process.send_signal(signal.SIGSTOP)
    try:
        rig.stick.replug(port=usb2_chain, speed=2)
    finally:
        rig.process.send_signal(signal.SIGCONT)
    rig.wait_for("tpu0", location=f"usb 1-{usb2_chain}", link="usb2")
    assert rig.devices().keys() == {"tpu0"}


def test_two_sticks_in_ports_that_the_kernel_has_wrongly_paired_are_told_apart(coral):
    rig = coral(sticks=2, start="warm")
    rig.emulator.sticks[1].replug("warm", port="5", speed=2)
    half = sysfs(rig) / "devices/pci0000:00/0000:00:14.0/usb2/2-0:1.0/usb2-port1"
    half.mkdir(parents=True)
    (half / "peer").symlink_to("../../../usb1/1-0:1.0/usb1-port5")
    rig.initialize().restart()
    assert rig.wait_for("tpu0", state="ready")["location"] == "usb 1-5"
    assert rig.wait_for("tpu1", state="ready")["location"] == "usb 2-1"


def test_initialize_says_what_is_wrong_with_the_node(coral):
    rig = coral(sticks=2, start="warm").start()
    for stick, node in zip(rig.emulator.sticks, ["absent", "denied"], strict=True):
        stick.node(node)
    assert [each["error"]["reason"] for each in rig.call("initialize")["devices"]] == ["node_absent", "no_permission"]
    for stick in rig.emulator.sticks:
        stick.node("present")
    rig.initialize()


def test_heat_lowers_the_clock_and_a_dead_sensor_reads_as_null(coral):
    rig = coral("--clock", "max", start="warm")
    rig.stick.temperature(90.05)
    rig.initialize().wait_for("tpu0", state="ready", running_clock="medium")
    assert rig.stick.status()["clock"] == "medium"
    rig.stick.temperature("dead")
    rig.wait_for("tpu0", state="ready", temperature_celsius=None)


def test_an_adopted_stick_starts_once_udev_has_got_round_to_its_node(coral):
    rig = coral("--auto-initialize", start="warm")
    rig.stick.node("denied")
    rig.start().wait_for("tpu0", state="failed")
    rig.stick.node("present")
    rig.wait_for("tpu0", state="ready", health="ok")

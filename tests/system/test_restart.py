"""Starting and stopping the daemon: its socket, its saved state, its configuration and its signals."""

import json
import resource
import signal
import socket
import subprocess

import pytest
from support.daemon import wait_until
from support.programs import TPUD


def identities(daemon):
    return {name: (each["device_name"], each["device_id"], each["clock"]) for name, each in daemon.devices().items()}


def run_to_end(daemon, *flags):
    return subprocess.run(
        [*daemon.command, *map(str, flags)], env=daemon.env, capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_choices_and_names_outlast_the_daemon(daemon, how):
    daemon.call("initialize", devices=["sim1", "sim3"])
    daemon.call("devices.set", devices=["sim1", "sim2"], clock="low")
    before = identities(daemon)
    daemon.restart(how)
    assert daemon.tpuctl("wait", "sim1", "sim3").returncode == 0
    assert daemon.states() == {"sim0": "off", "sim1": "ready", "sim2": "off", "sim3": "ready"}
    assert identities(daemon) == before


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_parks_every_device_and_removes_the_socket(ready, how):
    daemon = ready(2, scale=0.1)
    connection = daemon.connect()
    connection.call("events.subscribe")
    assert daemon.stop(how) == 0
    events = [message["params"] for message in iter(connection.read, None)]
    assert {event["device"]: event["state"] for event in events} == {"sim0": "off", "sim1": "off"}
    assert not daemon.socket.exists()


def test_a_saved_choice_wins_over_the_configured_default(simulate):
    daemon = simulate(2, "--auto-initialize", "--clock", "max")
    daemon.call("shutdown", devices=["sim0"])
    daemon.call("devices.set", devices=["sim0"], clock="medium")
    daemon.restart().wait_for("sim1", state="ready", running_clock="max")
    assert daemon.devices()["sim0"].items() >= {"state": "off", "clock": "medium"}.items()


def test_the_records_of_a_driver_that_is_not_running_are_kept(daemon):
    daemon.stop()
    stick = {
        "driver": "coral",
        "number": 0,
        "port": "p",
        "location": "l",
        "last_seen": 1,
        "adopted": True,
        "clock": "low",
    }
    (daemon.state_dir / "state.json").write_text(json.dumps({"version": 1, "devices": [stick]}))
    daemon.start().call("initialize")
    assert "tpu0" not in daemon.states()
    assert stick in json.loads((daemon.state_dir / "state.json").read_text())["devices"]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("", "damaged"),
        ('{"version":1,"devices":[{"dri', "damaged"),
        ('{"version":1,"devices":[{}]}', "damaged"),
        ('{"version":2}', "newer"),
    ],
)
def test_a_state_file_that_cannot_be_used_is_kept_aside_and_reported(daemon, content, kind):
    for number in 1, 2:
        daemon.stop()
        (daemon.state_dir / "state.json").write_text(content)
        assert daemon.start().call("initialize")["success"]
        aside = daemon.state_dir / f"state.json.{kind}-{number}"
        assert aside.read_text() == content
        assert str(aside) in daemon.tpuctl().stdout
        assert daemon.events(reason="state_file")
        wait_until(lambda aside=aside: str(aside) in daemon.log())


def test_a_save_that_fails_is_reported_and_tried_again(daemon):
    daemon.call("shutdown")
    saved = (daemon.state_dir / "state.json").read_text()
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (10, unlimited))
    result = daemon.call("initialize")
    assert result["success"] and "will not outlast a restart" in result["warning"]
    assert daemon.call("status")["warnings"]
    assert (daemon.state_dir / "state.json").read_text() == saved

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    wait_until(lambda: not daemon.call("status")["warnings"])
    daemon.restart(signal.SIGKILL).wait_for("sim0", state="ready")


def test_forgetting_works_with_a_warning_when_it_cannot_be_saved(daemon):
    daemon.inject("sim0", "unplug")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (10, resource.RLIM_INFINITY))
    done = daemon.tpuctl("forget", "sim0")
    assert done.returncode == 0 and "will not outlast a restart" in done.stderr
    assert "sim0" not in daemon.devices()


def test_a_second_daemon_refuses_the_socket_and_the_state_folder(daemon, make_daemon):
    done = run_to_end(daemon)
    assert done.returncode == 1 and "already running" in done.stderr

    other = make_daemon("--simulate", 1)
    other.state_dir = daemon.state_dir
    done = run_to_end(other)
    assert done.returncode == 1 and "state folder" in done.stderr
    assert daemon.call("status")["devices"] == 4


def test_a_path_that_is_not_a_stale_socket_is_left_alone(make_daemon):
    daemon = make_daemon("--simulate", 1)
    daemon.socket.write_text("precious")
    done = run_to_end(daemon)
    assert done.returncode == 1 and "not a socket" in done.stderr
    assert daemon.socket.read_text() == "precious"

    daemon.socket.unlink()
    with socket.socket(socket.AF_UNIX) as foreign:
        foreign.bind(str(daemon.socket))
        foreign.listen()
        assert run_to_end(daemon).returncode == 1
    assert daemon.start().socket.stat().st_mode & 0o777 == 0o660


def test_the_socket_alone_is_enough_and_saves_nothing(make_daemon):
    daemon = make_daemon()
    folder = daemon.folder / "only"
    command = [TPUD, "--socket", folder / "s", "--simulate", "1", "--config", "/dev/null"]
    with subprocess.Popen(command, cwd=daemon.folder) as process:
        try:
            assert daemon.tpuctl("wait", "--state", "off", "--socket", folder / "s").returncode == 0
            assert daemon.tpuctl("--socket", folder / "s", "init").returncode == 0
        finally:
            process.terminate()
    assert not list(daemon.folder.rglob("*.json"))


def test_flags_win_over_the_file(make_daemon):
    daemon = make_daemon("--clock", "low")
    lines = ["# mine", "simulate = 2  # two", "clock = 'max'", "auto_initialize = true", "sim-time-scale = 0.0"]
    daemon.config.write_bytes(("\ufeff" + "\r\n".join(lines)).encode())
    daemon.start().wait_for("sim1", state="ready", running_clock="low")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("simulat = 2", "unknown key 'simulat'"),
        ("simulate = 257", "0 to 256"),
        ("simulate = 1.5", "whole number"),
        ("clock = high", ""),
        ('clock = "turbo"', "low, medium, high, max"),
        ('auto-initialize = "perhaps"', "perhaps"),
        ("auto-initialize = 7", "true or false"),
        ("[daemon]", "no sections"),
    ],
)
def test_a_mistake_in_the_file_names_its_line(make_daemon, line, words):
    daemon = make_daemon()
    assert run_to_end(daemon, "--check-config").returncode == 0
    daemon.config.write_text(f"# first\n{line}\n")
    done = run_to_end(daemon, "--check-config")
    assert done.returncode == 2 and "tpud.toml, line 2" in done.stderr and words in done.stderr

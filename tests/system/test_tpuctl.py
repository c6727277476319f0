"""tpuctl's own behaviour: exit codes, output, and the verbs for scripts."""

import json
import subprocess

import pytest
from support.programs import TPUCTL


def test_with_no_daemon_it_says_so_and_how_to_start_one(make_daemon):
    daemon = make_daemon()
    done = daemon.tpuctl("list")
    assert done.returncode == 3 and not done.stdout
    assert "not running" in done.stderr and f"tpud --socket {daemon.socket}" in done.stderr
    assert daemon.tpuctl_json("shutdown", code=3)["data"]["status"] == "UNAVAILABLE"


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["frobnicate"], 2),
        (["reset"], 2),
        (["reset", "--all", "sim0"], 2),
        (["set", "--clock", "turbo"], 2),
        (["wait", "--timeout", "nan"], 2),
        (["sim"], 2),
        (["call", "status", "{"], 2),
        (["call", "status", "[]"], 2),
        (["call", "nonsense"], 1),
        (["reset", "sim0"], 1),
        (["wait", "--timeout", "0"], 5),
        (["shutdown", "tpu7"], 6),
        (["shutdown", ""], 6),
        (["shutdown", "list"], 6),
    ],
    ids=str,
)
def test_exit_codes_are_the_same_as_text_and_as_json(daemon, words, code):
    text = daemon.tpuctl(*words)
    assert text.returncode == code and text.stderr.startswith("tpuctl: ")
    as_json = daemon.tpuctl(*words, "--json")
    assert (as_json.returncode, as_json.stderr) == (code, "")
    assert json.loads(as_json.stdout)


def test_piped_text_is_aligned_and_has_no_escapes(ready):
    daemon = ready(11)
    heading, *rows = daemon.tpuctl("list").stdout.splitlines()
    assert [row.split()[0] for row in rows] == [f"sim{i}" for i in range(11)]
    assert {row.index("ready") for row in rows} == {heading.index("STATE")}
    assert all("simulated" in row and "\x1b" not in row for row in rows)
    assert "\x1b" not in daemon.tpuctl("shutdown", "\x1b[2J").stderr


def test_call_takes_parameters_inline_from_a_file_or_from_its_input(daemon, tmp_path):
    (tmp_path / "params").write_bytes(b'\xef\xbb\xbf{\r\n  "devices": ["sim1"]\r\n}\r\n')
    for source, name in ('{"devices":["sim0"]}', "sim0"), (f"@{tmp_path}/params", "sim1"), ("-", "sim2"):
        done = daemon.tpuctl("call", "initialize", source, input='{"devices":["sim2"]}')
        assert [each["name"] for each in json.loads(done.stdout)["devices"]] == [name]


def test_wait_waits_for_the_daemon_and_then_for_the_devices(make_daemon):
    daemon = make_daemon("--simulate", 3, "--sim-time-scale", 0)
    with subprocess.Popen([TPUCTL, "wait", "--count", "2"], env=daemon.env) as waiting:
        daemon.start().call("initialize", devices=["sim0"])
        assert waiting.poll() is None
        daemon.call("initialize", devices=["sim2"])
    assert waiting.returncode == 0
    assert "2 of 3 are ready" in daemon.tpuctl("wait", "--timeout", 0.01).stderr


def test_zero_devices_meet_no_wait_and_are_not_healthy(simulate):
    daemon = simulate(0)
    assert daemon.tpuctl("wait", "--state", "off", "--timeout", 0).returncode == 5
    assert daemon.tpuctl("health").returncode == 1


def test_events_follows_until_the_daemon_stops(daemon):
    with subprocess.Popen(
        [TPUCTL, "events", "--follow", "--json", "-n", "1"], env=daemon.env, stdout=subprocess.PIPE
    ) as events:
        assert json.loads(events.stdout.readline())["device"] == "sim3"
        assert daemon.tpuctl("sim", "inject", "sim0", "unplug").returncode == 0
        assert json.loads(events.stdout.readline())["state"] == "missing"
        daemon.stop()
    assert events.returncode == 3


def test_output_that_cannot_be_written_is_a_failure(daemon):
    with open("/dev/full", "w") as full:
        assert daemon.tpuctl("list", capture_output=False, stdout=full).returncode == 1


@pytest.mark.parametrize(
    "line",
    ["evict 0", "evict c0", "evict c", "evict 4294967296", "evict 1x"]
    + ["sim inject sim0 hang --count 2000000000", "sim inject sim0 overheat --celsius nan"],
)
def test_a_number_out_of_range_is_wrong_usage(daemon, line):
    assert daemon.tpuctl(*line.split()).returncode == 2

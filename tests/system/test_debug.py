"""tpuctl debug record and tpuctl debug merge."""

import itertools
import json
import math
import os
import resource
import shutil
import signal
import struct
from pathlib import Path

import pytest
from support.daemon import ORDINARY_USER, Daemon, wait_until
from support.inference import Loaded
from support.models import Model, Tensor
from support.programs import TPUCTL
from support.tfdbg import Recorder, Recording, framed, payloads

MODEL = Model("birds", outputs=[Tensor((1, 2, 3, 4), "int8"), Tensor((1, 64), "float16")])
INT8, FLOAT16 = 6, 19


def health(values):
    finite = [value for value in values if math.isfinite(value)]
    counts = [values.count(-math.inf), values.count(math.inf), sum(map(math.isnan, values))]
    return [len(values), *counts, sum(x < 0 for x in finite), finite.count(0), sum(x > 0 for x in finite)]


def identities(daemon):
    return [(device["device_id"], device["device_name"]) for device in daemon.devices().values()]


def record_runs(daemon, folder, devices):
    loaded = Loaded(daemon.connect(), MODEL)
    with Recorder(daemon, folder) as recorder:
        for seed, device in enumerate(devices):
            loaded.run(seed, devices=[device])
        assert recorder.stop()["executions"] == len(devices)
    return loaded


def test_each_execution_has_its_device_and_its_outputs_types_shapes_and_health(ready, tmp_path):
    daemon = ready(2)
    loaded = record_runs(daemon, tmp_path / "new/folder", ["sim0", "sim1"] * 4)
    recording = Recording(tmp_path / "new/folder")
    assert recording.devices == identities(daemon)
    nans = 0
    for seed, execution in enumerate(recording.executions):
        device_id, device_name = recording.devices[seed % 2]
        first, second = loaded.expected(seed)
        assert execution["op_type"] == f"birds@{loaded.description['sha256'][:12]}"
        assert execution["device_ids"] == [device_id] * 2
        assert execution["summaries"] == [
            [-1, device_id, INT8, 4, *health(struct.unpack("24b", first))],
            [-1, device_id, FLOAT16, 2, *health(struct.unpack("<64e", second))],
        ]
        assert recording.shapes[2 * seed :][:2] == [
            (device_name, [-1, INT8, 4, 24, 1, 2, 3, 4, 0, 0]),
            (device_name, [-1, FLOAT16, 2, 64, 1, 64, 0, 0, 0, 0]),
        ]
        nans += execution["summaries"][1][7]
    assert len(recording.executions) == 8 and nans > 0


def test_the_timeline_has_queueing_uploads_runs_and_resets(ready, tmp_path):
    daemon = ready(1, scale=0.05)
    clients = [Loaded(daemon.connect(), MODEL) for _ in range(2)]
    with Recorder(daemon, tmp_path) as recorder:
        for loaded, started in [(loaded, loaded.start(seed)) for seed in range(5) for loaded in clients]:
            loaded.finish(started)
        daemon.call("reset", devices=["sim0"])
        daemon.inject("sim0", "hang")
        clients[0].run()
        assert recorder.stop()["executions"] == 11
    recording = Recording(tmp_path)
    device, *client_pids = recording.processes
    assert recording.processes[device]["name"] == "sim0"
    assert [f"pid {os.getpid()}," in recording.processes[pid]["name"] for pid in client_pids] == [True, True]

    def counts(name):
        return [sum(event["pid"] == pid for event in recording.named(name)) for pid in recording.processes]

    assert counts("run")[0] == 11 and sorted(counts("run")[1:]) == [5, 6]
    for name, count in {"queue": 12, "failed run": 1}.items():
        assert counts(name)[0] == sum(counts(name)[1:]) == count
    assert counts("upload")[0] == sum(counts("upload")[1:]) >= 2
    assert [event["args"]["reason"] for event in recording.named("reset")] == ["requested", "stalled"]
    assert counts("recovering")[0] == 2
    assert recording.named("run")[0]["args"]["outputs"][0]["shape"] == [1, 2, 3, 4]

    # Perfetto drops spans that overlap on a track.
    spans = sorted((e["pid"], e["tid"], e["ts"], e["dur"]) for e in recording.timeline if e["ph"] == "X")
    assert all(a[:2] != b[:2] or a[2] + a[3] <= b[2] for a, b in itertools.pairwise(spans))


def test_only_the_chosen_devices_are_recorded_and_count_ends_it(ready, tmp_path):
    daemon = ready(2)
    loaded = Loaded(daemon.connect(), MODEL)
    loaded.run(devices=["sim1"])
    with Recorder(daemon, tmp_path, "sim1", "--count", 2) as recorder:
        for seed, device in enumerate(["sim0", "sim1"] * 3):
            loaded.run(seed, devices=[device])
        assert recorder.wait() == {"folder": str(tmp_path), "devices": 1, "executions": 2, "dropped": 0}
    recording = Recording(tmp_path)
    assert recording.devices == identities(daemon)[1:]
    first_outputs = [health(struct.unpack("24b", loaded.expected(seed)[0])) for seed in (1, 3)]
    assert [execution["summaries"][0][4:] for execution in recording.executions] == first_outputs


def test_seconds_end_it_and_a_recording_is_never_overwritten(daemon, tmp_path):
    done = daemon.tpuctl("debug", "record", tmp_path, "--seconds", 0.01)
    assert done.returncode == 0 and "0 executions on 4 devices" in done.stdout
    assert len(Recording(tmp_path).named("off")) == 4
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = daemon.tpuctl("debug", "record", tmp_path, "--seconds", 0.01)
    assert done.returncode == 1 and "already holds a recording" in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

    assert daemon.tpuctl("debug", "record", tmp_path / "new", "sim9").returncode == 6
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGHUP", "SIGKILL", "daemon"])
def test_the_files_are_valid_however_it_ends(ready, tmp_path, ending):
    daemon = ready(1)
    with Recorder(daemon, tmp_path, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as recorder:
        Loaded(daemon.connect(), MODEL).run()
        wait_until(lambda: (tmp_path / "timeline.json").read_text().count('"run"') == 2)
        if ending == "daemon":
            assert daemon.stop() == 0
            assert "ends early" in recorder.wait(code=3)["message"]
        elif ending != "SIGKILL":
            recorder.stop(getattr(signal, ending))
    assert len(Recording(tmp_path).executions) == 1


def test_the_files_are_valid_when_there_is_no_more_room(ready, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    daemon = ready(1)
    loaded = Loaded(daemon.connect(), MODEL)
    with Recorder(daemon, tmp_path, preexec_fn=limit_files) as recorder:
        for _ in range(10):
            loaded.run()
        assert "File too large" in recorder.wait(code=1)["message"]
    assert Recording(tmp_path).executions


def test_a_stalled_recorder_holds_nothing_up_and_counts_what_it_missed(ready, tmp_path):
    # A long name makes for long events, so that few runs fill the buffers.
    daemon, runs = ready(1), 3000
    loaded = Loaded(daemon.connect(), Model("n" * 100, outputs=[Tensor((1, 4))] * 4))
    inputs = loaded.encoded()
    with Recorder(daemon, tmp_path) as recorder:
        recorder.process.send_signal(signal.SIGSTOP)
        for _ in range(runs):
            loaded.connection.call("model.run", model=loaded.handle, inputs=inputs)
        recorder.process.send_signal(signal.SIGCONT)
        summary = recorder.stop()
    assert summary["dropped"] > 0 and summary["executions"] + summary["dropped"] == runs
    gaps = [e for e in json.loads((tmp_path / "timeline.json").read_text())["traceEvents"] if e["ph"] == "i"]
    assert sum(gap["args"]["count"] for gap in gaps) == summary["dropped"]


def test_only_an_administrator_sees_other_users_work(ready, as_root):
    daemon = ready(1)
    folder = daemon.folder / "theirs"
    folder.mkdir()
    folder.chmod(0o777)
    (folder / "model").write_bytes(Model("theirs").tflite())
    (folder / "input").write_bytes(bytes(Model("theirs").inputs[0].size))
    program = shutil.copy(TPUCTL, folder)
    with (
        Recorder(daemon, folder / "user", program=program, **ORDINARY_USER) as user,
        Recorder(daemon, folder / "admin") as admin,
    ):
        Loaded(daemon.connect(), MODEL).run()
        assert daemon.tpuctl("run", folder / "model", folder / "input", **ORDINARY_USER).returncode == 0
        assert [user.stop()["executions"], admin.stop()["executions"]] == [1, 2]
    assert not any(b"birds" in path.read_bytes() for path in (folder / "user").iterdir())


def test_nothing_runs_for_recorders_until_there_is_one(ready):
    daemon = ready(1)
    loaded = Loaded(daemon.connect(), MODEL)

    def has_worker():
        return any(
            name.read_text() == "tpud-debug\n" for name in Path(f"/proc/{daemon.process.pid}").glob("task/*/comm")
        )

    loaded.run()
    assert not has_worker()
    loaded.connection.call("debug.subscribe")
    loaded.run()
    assert [event["type"] for event in loaded.connection.notification()["events"]] == ["run"]
    assert has_worker()


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    """Recordings of two hosts with one name, and so with the same device names and ids."""
    folder = tmp_path_factory.mktemp("recordings")
    with Daemon("--simulate", 2, "--sim-time-scale", 0) as a, Daemon("--simulate", 3, "--sim-time-scale", 0) as b:
        models = [Loaded(daemon.connect(), MODEL) for daemon in (a, b) if daemon.call("initialize")["success"]]
        with Recorder(a, folder / "a") as first, Recorder(b, folder / "b") as second:
            for seed, loaded in itertools.product(range(3), models):
                loaded.run(seed, devices=[f"sim{seed % 2}"])
            first.stop()
            second.stop()
    return folder


@pytest.fixture
def merge(pristine, tmp_path, make_daemon):
    """Runs in a folder that has the recordings `a` and `b`. No daemon is running."""
    shutil.copytree(pristine, tmp_path, dirs_exist_ok=True)
    return lambda *folders, code=0: make_daemon().tpuctl_json("debug", "merge", *folders, code=code, cwd=tmp_path)


def test_merging_keeps_colliding_hosts_apart(merge, tmp_path):
    report = merge("out", "a", "b")
    a, b, out = (Recording(tmp_path / name) for name in ("a", "b", "out"))
    assert a.devices == b.devices[:2]
    assert out.devices == [(device["device_id"], device["device_name"]) for device in report["devices"]]
    assert [len(set(column)) for column in zip(*out.devices, strict=True)] == [5, 5]
    assert out.devices[:2] + out.devices[4:] == b.devices
    assert out.devices[2][1] == b.devices[0][1].replace("/device:", "#2/device:")

    assert out.times == sorted(a.times + b.times) and report["executions"] == 6
    ran_on = [out.devices[index] for index in (0, 2, 1, 3, 0, 2)]
    originals = itertools.chain(*zip(a.executions, b.executions, strict=True))
    for execution, original, (device_id, _) in zip(out.executions, originals, ran_on, strict=True):
        assert execution["device_ids"] == [device_id] * 2
        assert execution["summaries"] == [[-1, device_id, *summary[2:]] for summary in original["summaries"]]
    assert [name for name, _ in out.shapes[::2]] == [name for _, name in ran_on]
    assert len({tensor for execution in out.executions for tensor in execution["tensor_ids"]}) == 12

    assert len(out.timeline) == len(a.timeline) + len(b.timeline)
    assert len({process["name"] for process in out.processes.values()}) == len(a.processes) + len(b.processes)
    assert [(p["device_id"], p["name"]) for p in out.processes.values() if "device_id" in p] == out.devices

    again = merge("twice", "out", "b")["devices"]
    assert len({each["device_id"] for each in again}) == len({each["device_name"] for each in again}) == 8


def test_merging_refuses_before_it_writes(merge, tmp_path):
    (tmp_path / "empty").mkdir()
    for folders, words in [
        (["a", "b"], "a already holds a recording"),
        (["out", "a", "empty"], "empty holds no recording"),
        (["out", "a", "absent"], "cannot read the folder absent"),
        (["out", "a", "./a/"], "named twice"),
    ]:
        assert words in merge(*folders, code=1)["message"]
    assert not (tmp_path / "out").exists() and len(Recording(tmp_path / "a").executions) == 3


def flip(data, index):
    return data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :]


@pytest.mark.parametrize(
    ("part", "spoil", "words", "executions"),
    [
        ("execution", lambda data: data[:-3], "record 3 is truncated", 5),
        ("execution", lambda data: flip(data, 30), "record 1 is damaged", 5),
        ("execution", lambda data: flip(data, 6), "record 1 has a damaged length", 3),
        ("execution", lambda data: framed(b"\x4a\x7f") + data, "record 1 is not a DebugEvent", 6),
        ("execution", lambda data: framed(b"\x4a\x02\x4a\x05") + data, "record 1 is not a DebugEvent", 6),
        ("execution", None, "cannot open", 3),
        ("graphs", lambda data: b"", "does not declare device", 6),
        ("json", lambda data: data[:-40], "timeline.json is truncated", 6),
        ("json", lambda data: data.replace(b'"run"', b"run"), "timeline.json is damaged", 6),
    ],
)
def test_damage_is_reported_and_the_rest_is_merged(merge, tmp_path, part, spoil, words, executions):
    [path] = (tmp_path / "b").glob(f"*.{part}")
    if spoil:
        path.write_bytes(spoil(path.read_bytes()))
    else:
        path.unlink()
    report = merge("out", "a", "b", code=1)
    assert words in report["damage"][0] and f"b/{path.name}" in report["damage"][0]
    out = Recording(tmp_path / "out")
    assert len(out.executions) == executions
    assert {each["device_ids"][0] for each in out.executions} <= dict(out.devices).keys()


def test_recordings_that_have_been_through_other_tools_merge(merge, tmp_path):
    timeline = tmp_path / "b/timeline.json"
    events = len(Recording(tmp_path / "b").timeline)
    timeline.write_text(json.dumps(json.loads(timeline.read_text()), indent=2), encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "b/._tfdbg_events.tpud.metadata").write_bytes(b"resource fork")
    (tmp_path / "a/timeline.json").unlink()
    merge("out", "a", "b")
    out = Recording(tmp_path / "out")
    assert len(out.timeline) == events and len(list(payloads(out.paths["execution"]))) == 6

"""tpuctl run and tpuctl bench: arguments, results, folders and labels. test_run_inputs.py has the file formats."""

import base64
import os
import pty
import subprocess

import numpy as np
import pytest
from support.emulator import output_pattern
from support.models import Model, Tensor, noise

CLASSES = [f"thing {letter}" for letter in "abcdefghij"]


@pytest.fixture
def ready(daemon):
    assert daemon.call("initialize")["success"]
    return daemon


@pytest.fixture
def classifier(tmp_path):
    return Model().write(tmp_path)


def frame(path, size=192):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(noise(str(path), size))
    return path


def answer(daemon, model, *inputs):
    """The outputs that the protocol gives for these bytes."""
    loaded = daemon.call("model.load", base64=base64.b64encode(model.read_bytes()).decode())
    tensors = [
        {"dtype": spec["dtype"], "shape": spec["shape"], "base64": base64.b64encode(data).decode()}
        for spec, data in zip(loaded["inputs"], inputs, strict=True)
    ]
    return daemon.call("model.run", model=loaded["model"], inputs=tensors)["outputs"]


def test_each_input_has_a_file_and_each_output_is_saved(ready, tmp_path):
    outputs = [Tensor((1, 30, 20, 3), tiles=(2, 2)), Tensor((1, 5), "int16")]
    model = Model(inputs=[Tensor((1, 4000)), Tensor((1, 7), "int8")], outputs=outputs).write(tmp_path)
    files = [frame(tmp_path / "a", 4000), frame(tmp_path / "b", 7)]
    result = ready.tpuctl_json("run", model, *files, "--output", tmp_path / "new/out", "--device", "sim2")

    expected = answer(ready, model, *(file.read_bytes() for file in files))
    assert (result["outputs"], result["device"], result["simulated"]) == (expected, "sim2", True)
    for i, output in enumerate(expected):
        saved = np.load(tmp_path / f"new/out/out{i}.npy")
        assert (saved.dtype, list(saved.shape), saved.ravel().tolist()) == tuple(output.values())
    assert "sim2 (simulated)" in ready.tpuctl("run", model, *files, "--device", "sim2").stdout

    done = ready.tpuctl("run", model, files[0])
    assert (done.returncode, "each of its 2 inputs, not 1 file" in done.stderr) == (2, True)


def test_state_that_is_left_out_starts_at_its_zero_point(ready, tmp_path):
    model = Model(inputs=[Tensor((1, 8)), Tensor((1, 4), "int8", zero_point=-1, state=True)]).write(tmp_path)
    file = frame(tmp_path / "a", 8)
    assert ready.tpuctl_json("run", model, file)["outputs"] == answer(ready, model, file.read_bytes(), b"\xff" * 4)


def test_cpu_operators_are_named_and_need_segment(ready, tmp_path):
    model = Model(cpu_operators=["DEQUANTIZE", "TFLite_Detection_PostProcess"]).write(tmp_path)
    done = ready.tpuctl("run", model, frame(tmp_path / "a"))
    assert (done.returncode, done.stdout) == (1, "")
    assert "DEQUANTIZE, TFLite_Detection_PostProcess" in done.stderr
    assert "--segment" in done.stderr
    assert ready.tpuctl_json("run", model, tmp_path / "a", "--segment")["outputs"][0]["shape"] == [1, 10]


@pytest.mark.parametrize("verb", ["run", "bench"])
def test_failures_have_their_causes_and_exit_codes(daemon, classifier, tmp_path, verb):
    def failure(model, *flags):
        done = daemon.tpuctl(verb, model, *([frame(tmp_path / "a")] if verb == "run" else []), *flags)
        return done.returncode, done.stderr

    code, message = failure(classifier)
    assert (code, "initialize" in message) == (1, True)
    code, message = failure(Model("plain", edge_tpu_operators=0).write(tmp_path))
    assert (code, "not compiled for the Edge TPU" in message) == (1, True)
    assert failure(classifier, "--device", "sim9")[0] == 6
    assert failure(classifier, "--socket", tmp_path / "nobody")[0] == 3


def test_top_ranks_real_scores_with_ties_in_class_order(ready, tmp_path):
    model = Model(outputs=[Tensor((1, 1001), "int8", scale=0.25, zero_point=-128)]).write(tmp_path)
    result = ready.tpuctl_json("run", model, frame(tmp_path / "a"), "--top", 20)
    scores = [(value + 128) / 4 for value in result["outputs"][0]["values"]]
    best = sorted(range(1001), key=lambda i: -scores[i])[:20]
    assert result["top"] == [{"class": i, "label": None, "score": scores[i]} for i in best]


def test_top_needs_a_classifier(ready, tmp_path):
    model = Model(outputs=[Tensor((1, 4, 4, 2))]).write(tmp_path)
    done = ready.tpuctl("run", model, frame(tmp_path / "a"), "--top", 1)
    assert (done.returncode, "need a classifier" in done.stderr) == (2, True)


def numbered(pattern):
    return "".join(pattern.format(i, label) for i, label in enumerate(CLASSES))


def test_label_files_as_people_save_them(ready, classifier, tmp_path):
    def labels_from(content):
        (tmp_path / "labels").write_bytes(content if isinstance(content, bytes) else content.encode())
        done = ready.tpuctl_json("run", classifier, frame(tmp_path / "a"), "--labels", tmp_path / "labels", "--top", 99)
        return [guess["label"] for guess in sorted(done["top"], key=lambda guess: guess["class"])]

    for content in [
        "\n".join(CLASSES),
        "\r".join(CLASSES),
        numbered("{1} \r\n").encode("utf-8-sig"),
        numbered("{1}\r\n").encode("utf-16"),
        "# Things\n\n" + numbered("{1}\n\n"),
        numbered("{}  {}\n"),
        numbered(" {}: {}\n"),
        "id;name\n" + numbered('"{}";"{}"\n'),
        "\n".join(reversed(numbered("{}\t{}\n").splitlines())),
    ]:
        assert labels_from(content) == CLASSES, content
    assert labels_from("1 person\n9 café, small\n") == [None, "person", *[None] * 7, "café, small"]
    assert labels_from("\n" + "\n".join(CLASSES[1:])) == [None, *CLASSES[1:]]
    coins = [f"{5 * i} cents" for i in range(1, 11)]
    assert labels_from("\n".join(coins)) == coins


def test_label_files_that_do_not_fit_are_refused(ready, classifier, tmp_path):
    for content, cause in [
        ("\n".join(CLASSES[1:]).encode(), "9 labels, but the model has 10 classes"),
        (numbered("{} {}\n").rpartition("9")[0].encode(), "if class 0 is the background"),
        (b"0 cat\n10 dog\n", "classes are 0 to 9"),
        (b"0 cat\n0 dog\n", "two labels the number 0"),
        (b'{"0": "cat"}', "JSON"),
        (b"caf\xe9\n" * 10, "not UTF-8"),
        (b"\n", "empty"),
    ]:
        (tmp_path / "labels").write_bytes(content)
        done = ready.tpuctl("run", classifier, frame(tmp_path / "a"), "--labels", tmp_path / "labels")
        assert (done.returncode, cause in done.stderr) == (1, True), done.stderr


def test_labels_and_file_names_cannot_drive_the_terminal(ready, classifier, tmp_path):
    (tmp_path / "labels").write_text("\x1b[2Jwiped\n" * 10)
    frame(tmp_path / "in/\x1b[2Jgood")
    frame(tmp_path / "in/\x1b[2Jbad", 3)
    done = ready.tpuctl("run", classifier, tmp_path / "in", "--labels", tmp_path / "labels")
    assert "\\x1b[2Jwiped" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize("threads", [1, 4])
def test_a_folder_runs_in_order_and_a_bad_file_loses_nothing_else(ready, classifier, tmp_path, threads):
    folder = tmp_path / "in"
    files = [frame(folder / f"{day}/{i:02}.raw") for day in "ab" for i in range(20)]
    files[7].write_bytes(b"short")
    for clutter in [".DS_Store", "a/._00.raw", "Thumbs.db", "out/old.out0.npy"]:
        frame(folder / clutter, 5)
    os.mkfifo(folder / "pipe")

    report = ready.tpuctl_json("run", classifier, folder, "--threads", threads, "--output", folder / "out", code=1)
    assert [result["file"] for result in report["results"]] == list(map(str, files))
    assert (report["success"], report["succeeded"], report["failed"]) == (False, 39, 1)
    assert "has 5 bytes" in report["results"][7]["error"]["message"]
    for file in files[:7] + files[8:]:
        saved = np.load(folder / "out" / f"{file.relative_to(folder)}.out0.npy")
        assert saved.ravel().tolist() == answer(ready, classifier, file.read_bytes())[0]["values"]

    done = ready.tpuctl("run", classifier, *files, "--top", 1)
    assert [line.split()[0] for line in done.stdout.splitlines()] == list(map(str, files[:7] + files[8:]))
    assert (done.returncode, str(files[7]) in done.stderr, "\r" in done.stderr) == (1, True, False)


def test_a_folder_is_shared_between_all_devices(simulate, tmp_path):
    daemon = simulate(3, scale=5)
    assert daemon.call("initialize")["success"]
    slow = Model(parameter_bytes=2_000_000, cached=False).write(tmp_path)
    report = daemon.tpuctl_json("run", slow, *(frame(tmp_path / f"in/{i}") for i in range(18)))
    assert {result["device"] for result in report["results"]} == {"sim0", "sim1", "sim2"}


def test_results_so_far_survive_a_failure_that_ends_the_batch(ready, classifier, tmp_path):
    files = [frame(tmp_path / "bad", 3), frame(tmp_path / "good")]
    report = ready.tpuctl_json("run", classifier, *files, "--device", "sim9", code=6)
    assert [result["file"] for result in report["results"]] == [str(files[0])]
    assert (report["success"], report["error"]["data"]["reason"]) == (False, "no_such_device")


def test_a_terminal_gets_a_progress_bar_which_is_then_erased(ready, classifier, tmp_path):
    files = [frame(tmp_path / name) for name in "ab"]
    ours, theirs = pty.openpty()
    streams = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": theirs}
    done = ready.tpuctl("run", classifier, *files, env=ready.env | {"TERM": "xterm"}, **streams)
    os.write(theirs, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"] 1/2" in shown
    assert shown.endswith(b"\r\x1b[Kend")
    assert len(done.stdout.splitlines()) == 2


def test_a_second_run_causes_no_reset_and_no_upload(coral, tmp_path):
    model = Model(outputs=[Tensor((1, 9, 7, 3), "int8", tiles=(4, 3))])
    path = model.write(tmp_path)
    rig = coral(start="warm", models=[path]).initialize()
    assert rig.tpuctl_json("run", path, frame(tmp_path / "a"))["timing"]["upload_us"] > 0
    before = len(rig.emulator.trace())

    result = rig.tpuctl_json("run", path, frame(tmp_path / "b"), "--output", tmp_path)
    traffic = rig.emulator.trace()[before:]
    assert [line["tag"] for line in traffic if line.get("role") == "header"] == [0, 1]
    assert not [line for line in traffic if line["type"] == "reset"]
    assert (result["timing"]["upload_us"], result["simulated"]) == (0, False)
    layer = model.output_layers()[0]
    assert np.load(tmp_path / "out0.npy").tobytes() == layer.unpack(output_pattern(layer.raw_bytes, 1))


def test_bench_accounts_for_every_run_and_all_of_its_time(ready, classifier):
    report = ready.tpuctl_json("bench", classifier, "--count", 50, "--device", "sim1", "--device", "sim3")
    assert (report["runs"], report["clients"]) == (50, 2)
    assert report["runs_per_second"] == pytest.approx(50 / report["seconds"])
    assert sum(device["runs"] for device in report["devices"]) == 50
    assert {device["name"] for device in report["devices"]} <= {"sim1", "sim3"}
    total = report["timing"].pop("total_us")
    assert 0 < total["p50"] <= total["p90"] <= total["p99"] <= total["max"]
    assert sum(part["mean"] for part in report["timing"].values()) == pytest.approx(total["mean"], abs=4)
    assert report["timing"]["upload_us"]["first"] > 0


def test_bench_stops_on_time_and_says_what_it_left_out(ready, tmp_path):
    done = ready.tpuctl("bench", Model(cpu_operators=["ARG_MAX"]).write(tmp_path), "--seconds", 0.01)
    assert "(simulated)" in done.stdout
    assert "not timed: ARG_MAX" in done.stdout


def test_on_usb_2_the_link_shows_and_bench_says_where_the_time_goes(coral, classifier):
    rig = coral(start="warm", speed=2, run_ms=5, models=[classifier]).initialize()
    assert "USB 2" in rig.tpuctl("list").stdout
    assert rig.devices()["tpu0"]["health"] == "warn"

    text = rig.tpuctl("bench", classifier, "--count", 3).stdout
    assert {"queue", "upload", "device"} <= {line.split()[0] for line in text.splitlines() if line}
    assert rig.devices()["tpu0"]["health_reasons"][0]["message"] in text
    report = rig.tpuctl_json("bench", classifier, "--count", 3)
    assert report["devices"][0]["link"] == "usb2"
    assert report["timing"]["device_us"]["p50"] > 0

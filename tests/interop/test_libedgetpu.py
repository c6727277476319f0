"""libedgetpu under real TensorFlow Lite interpreters, through the daemon, libusb and the emulator."""

import hashlib
import os
import pickle
import subprocess
from pathlib import Path

import numpy
import pytest
from support.coral import Rig
from support.delegate import share_through_outages
from support.emulated_outputs import emulated_outputs
from support.models import Model, Tensor, noise
from support.programs import TPUCTL
from support.recordings import MODELS, digest, input_pattern, recording

RUNNER = Path(__file__).with_name("tflite_runner.py")
# The oldest and the newest that conda-forge has, and Frigate's.
VERSIONS = os.environ.get("TENSORFLOW_VERSIONS", "2.6.0 2.17.0 2.19.1").split()

pytestmark = pytest.mark.parametrize("tensorflow_python", VERSIONS, indirect=True, scope="session")
needs_recordings = pytest.mark.skipif(not MODELS.is_dir(), reason="Google's models and recordings are not here")


@pytest.fixture(scope="module")
def runner(tensorflow_python):
    """One process for each version, since importing TensorFlow is slow. Gives a function that calls its functions."""
    command = [TPUCTL, "exec", "--", tensorflow_python, "-B", RUNNER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def call(socket, function, *arguments):
            pickle.dump((str(socket), function, arguments), process.stdin, protocol=4)
            process.stdin.flush()
            return pickle.load(process.stdout)

        yield call
    assert process.returncode == 0


@pytest.fixture
def rig():
    with Rig(start="warm", trace=False) as rig:
        yield rig.initialize()


@pytest.fixture
def run(rig, runner):
    """`run(path, *invokes)` takes each invoke's inputs as bytes by name, and gives its outputs likewise."""

    def run(path, *invokes):
        rig.emulator.add_model(path)
        results = runner(rig.socket, "run", str(path), invokes)
        assert not isinstance(results, str), results
        return results

    return run


@needs_recordings
@pytest.mark.parametrize("name", ["conv_standalone", "mobilenet_025", "mobilenet_050", "split_concat", "tracker_int8"])
def test_outputs_equal_those_recorded_from_libedgetpu(run, name):
    invokes, expected = [], []
    for line in recording(f"model_{name}"):
        if line["type"] == "mark" and line["what"] == "run":
            invokes.append({})
            expected.append({})
        elif line["type"] == "input":
            invokes[-1][line["layer"]] = input_pattern(line["len"], len(invokes) - 1, len(invokes[-1]))
        elif line["type"] == "output":
            expected[-1][line["layer"]] = digest(line)
    results = run(MODELS / f"{name}_edgetpu.tflite", *invokes)
    assert len(expected) == 2
    assert [{name: hashlib.sha256(data).hexdigest() for name, data in each.items()} for each in results] == expected


def segment(rig, path, inputs_for):
    """The Edge TPU operator's outputs as real numbers, straight from the daemon."""
    rig.stick.mix_inputs()
    model = rig.load(path)
    outputs = rig.run(model, inputs_for(model["inputs"]))
    return [
        (numpy.frombuffer(data, spec["dtype"]).astype("float32") - spec["quantization"]["zero_point"]).reshape(
            spec["shape"]
        )
        * spec["quantization"]["scale"]
        for spec, data in zip(model["outputs"], outputs, strict=True)
    ]


@needs_recordings
def test_ssd_runs_with_its_post_processing(rig, run):
    path, inputs = MODELS / "ssd_v1_tail_edgetpu.tflite", {}

    def feature_maps(specs):
        inputs.update({spec["name"]: noise(spec["name"], int(numpy.prod(spec["shape"]))) for spec in specs})
        return inputs.values()

    _, class_scores = segment(rig, path, feature_maps)
    (outputs,) = run(path, inputs)
    boxes, classes, scores, count = (numpy.frombuffer(each, "float32") for each in outputs.values())
    assert (len(boxes), len(classes), len(scores), *count) == (80, 20, 20, 20)
    # The first class is the background.
    assert scores[0] == pytest.approx(class_scores[..., 1:].max())
    assert all(score in class_scores[..., int(kind) + 1] for kind, score in zip(classes, scores, strict=True))


@needs_recordings
def test_yamnet_runs_between_its_cpu_operators(rig, run, runner):
    path, levels = MODELS / "yamnet_edgetpu.tflite", noise("sound", 96 * 64)
    (expected,) = segment(rig, path, lambda _: [levels])
    quantization = rig.load(path)["inputs"][0]["quantization"]
    steps = numpy.frombuffer(levels, "int8").astype("float32") - quantization["zero_point"]
    (name,) = runner(rig.socket, "input_names", str(path))
    # The stick's answer depends on every byte that QUANTIZE makes of this.
    (outputs,) = run(path, {name: (steps * quantization["scale"]).astype("float32").tobytes()})
    assert [numpy.frombuffer(each, "float32").tolist() for each in outputs.values()] == [expected.ravel().tolist()]


def test_batches_grow_and_shrink(rig, run):
    rig.stick.mix_inputs()
    model = Model("batched", [Tensor((1, 32, 32, 3))], [Tensor((1, 2000))])
    batches = [[noise(f"{rows} {row}", 3072) for row in range(rows)] for rows in (1, 3, 1)]
    results = run(model.write(rig.folder), *({"in0": b"".join(rows)} for rows in batches))
    assert results == [{"out0": b"".join(emulated_outputs(model, row)[0] for row in rows)} for rows in batches]


def test_state_is_carried_from_one_invoke_to_the_next(rig, run):
    rig.stick.mix_inputs()
    model = Model("stateful", [Tensor((1, 8)), Tensor((1, 20), "int8", state=True, zero_point=-1)])
    frame, state, expected = noise("frame", 8), b"\xff" * 20, []
    for _ in range(3):
        output, state = emulated_outputs(model, frame, state)
        expected.append({"out0": output})
    assert run(model.write(rig.folder), *[{"in0": frame}] * 3) == expected


def test_two_edge_tpu_operators_in_a_row_both_run(rig, runner):
    rig.stick.mix_inputs()
    model = Model("twice", [Tensor((1, 8), "float32")], [Tensor((1, 8), "float32")], edge_tpu_operators=2)
    (rig.folder / "package").write_bytes(model.package())
    rig.emulator.add_model(rig.folder / "package")
    frame = noise("frame", 32)
    (expected,) = emulated_outputs(model, *emulated_outputs(model, frame))
    assert runner(rig.socket, "run", str(model.write(rig.folder)), [{"in0": frame}]) == [{"cpu1": expected}]


def test_failures_arrive_as_exceptions_with_our_text(rig, runner):
    refused = Model("incomplete", complete_hints=False).write(rig.folder)
    assert runner(rig.socket, "run", str(refused), []).startswith("RuntimeError: libedgetpu (tpud): model.load: ")
    failure = runner(rig.socket, "run", str(refused), [], {"device": "pci"})
    assert failure.startswith("ValueError: ") and "only USB sticks" in failure


def test_three_programs_ride_out_a_replug_restarts_and_a_hang(tensorflow_python):
    with Rig(start="warm", mix_inputs=True, run_ms=5, trace=False) as rig:
        share_through_outages(rig.initialize(), tensorflow_python)

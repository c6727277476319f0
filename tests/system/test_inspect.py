"""tpuctl inspect, and through it, every way in which a model's file is refused."""

import hashlib
import json
import subprocess

import pytest
from support import models
from support.models import FROM_DEVICE, INPUT, OUTPUT, PARAMETERS, SCRATCH, TO_DEVICE, Model, Tensor, dma, i16, i32
from support.programs import SHARED, TPUCTL
from support.rpc import PATIENCE


@pytest.fixture
def inspect(tmp_path):
    def run(content, *flags):
        path = tmp_path / "model.tflite"
        path.write_bytes(content.tflite() if isinstance(content, Model) else content)
        command = [TPUCTL, "--socket", tmp_path / "no daemon", "inspect", path, *flags]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    return run


def test_lists_tensors_quantisation_and_cpu_operators_with_no_daemon(inspect):
    model = Model(
        inputs=[Tensor((1, 4, 6, 3), name="image", scale=0.0078125, zero_point=128)],
        outputs=[Tensor((1, 7), "int8", name="boxes", scale=0.5, zero_point=-3)],
        cpu_operators=["DEQUANTIZE", "DEQUANTIZE", "TFLite_Detection_PostProcess"],
        token=0xABC,
    )
    lines = [" ".join(line.split()) for line in inspect(model).stdout.splitlines()]
    assert "input 0 uint8 [1, 4, 6, 3] 0.0078125 128 image" in lines
    assert "output 0 int8 [1, 7] 0.5 -3 boxes" in lines
    assert "output 0 float32 [1, 7] - - cpu3" in lines
    assert "CPU operators DEQUANTIZE x2, TFLite_Detection_PostProcess" in lines

    described = json.loads(inspect(model, "--json").stdout)
    quantization = {"scale": 0.5, "zero_point": -3}
    assert described["outputs"] == [
        {"name": "boxes", "dtype": "int8", "shape": [1, 7], "quantization": quantization, "state": False}
    ]
    assert described["cpu_operators"] == model.cpu_operators
    assert described["graph_outputs"][0]["dtype"] == "float32"
    assert described["sha256"] == hashlib.sha256(model.tflite()).hexdigest()
    assert int(described["caching_token"], 16) == 0xABC
    assert described["cached_parameter_bytes"] == model.parameter_bytes


def test_an_uncompiled_model_is_refused_as_just_that(inspect):
    done = inspect(Model(edge_tpu_operators=0))
    assert done.returncode == 1
    assert "not compiled for the Edge TPU" in done.stderr
    assert "edgetpu_compiler" in done.stderr


def test_a_model_with_incomplete_hints_is_described_as_one_that_cannot_run(inspect):
    done = inspect(Model(complete_hints=False))
    assert done.returncode == 0
    assert "cannot be run" in done.stdout


def test_names_cannot_drive_the_terminal(inspect):
    done = inspect(Model(inputs=[Tensor((1, 8), name="a\x1b[2Jb")], cpu_operators=["c\x1b[2Jd"]))
    assert "a\\x1b[2Jb" in done.stdout
    assert "\x1b" not in done.stdout


def edited(edit, **fields):
    return Model(edit=edit, **fields)


def with_hint(hint):
    return edited(lambda main: main[7][0].insert(1, hint))


def with_output(changes, shape=(1, 10), **fields):
    return edited(lambda main: main[9][0].update(changes), outputs=[Tensor(shape, **fields)])


def with_tiling(table, values):
    return edited(lambda main: main[9][0][8][0].update({table: i32(values)}), outputs=[Tensor((1, 2, 2, 4))])


def with_slices(edit):
    return edited(lambda main: edit(main[9][0][8][2][0]), outputs=[Tensor((1, 2, 4, 1), slices=2)])


REFUSALS = [
    (b"", "is empty"),
    (b"<!DOCTYPE html><html>Not Found</html>\n", "starts with '<!DOCTYPE html>"),
    (Model().tflite()[:3000], "truncated"),
    (Model(edge_tpu_operators=2), "2 Edge TPU operators"),
    (Model(token=0), "no caching token"),
    (models.serialize({0: i32(15)}, b"DWN1"), "runtime version 15"),
    (models.serialize({1: models.serialize({})}, b"DWN1"), "0 executables"),
    (edited(lambda main: main.update({13: i16(models.CACHING)})), "repeated executable type"),
    (edited(lambda main: main.update({3: i32(2)})), "batches of 2"),
    (edited(lambda main: main.update({4: i32(2**31 - 1)})), "over the limit of 256 MiB"),
    (edited(lambda main: main[5][0].update({1: [{1: i32(256 * 8 - 31)}]})), "link field outside"),
    (edited(lambda main: main[8].clear()), "has 1 input, but was compiled with 0"),
    (edited(lambda main: main[7][0].pop()), "do not end with the completion"),
    (edited(lambda main: main[7][0].pop(-2)), "do not read all of output 'out0'"),
    (edited(lambda main: main[7][0].pop(0)), "send no instructions"),
    (Model(inputs=[Tensor((1, 8), name="twin")] * 2), "two inputs are named 'twin'"),
    (with_hint(models.instructions(1)), "no instruction chunk 1"),
    (with_hint(models.interrupt(0)), "after the completion"),
    (with_hint(dma(INPUT, TO_DEVICE, 8, "other")), "no input named 'other'"),
    (with_hint(dma(INPUT, TO_DEVICE, 8, "in0", offset=185)), "within the 192 bytes of its input"),
    (with_hint(dma(INPUT, TO_DEVICE, 8, "in0", offset=-8)), "8 bytes at -8"),
    (with_hint(dma(INPUT, FROM_DEVICE, 8, "in0")), "cannot move in direction"),
    (with_hint(dma(OUTPUT, FROM_DEVICE, 24, "out0")), "within the 16 bytes of its output"),
    (with_hint(dma(PARAMETERS, TO_DEVICE, 8)), "within the 0 bytes of the parameters"),
    (with_hint(dma(SCRATCH, FROM_DEVICE, 8)), "within the 0 bytes of scratch"),
    (edited(lambda main: main[7].update({0: main[7][0][:-1] * 40}), scratch_bytes=1 << 26), "over 4096 MiB"),
    (with_output({1: i32(8)}), "does not fit its 8 bytes"),
    (with_output({4: i32(9)}), "the operator's tensor is uint8[1, 10]"),
    (with_output({6: i16(8)}), "compiled as int8"),
    (with_output({6: i16(77)}), "data type 77"),
    (with_output({2: i32(2**31 - 1), 3: i32(2**31 - 1)}), "too many elements"),
    (with_tiling(2, [1]), "reaches outside its 16 bytes"),
    (with_tiling(2, [-4]), "negative"),
    (with_tiling(0, [0, 1]), "no offset for tile 1"),
    (with_tiling(1, [0]), "no tile for column 1"),
    (with_slices(lambda slices: slices.pop()), "leave a gap"),
    (with_slices(lambda slices: slices[1].update(slices[0])), "overlap"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_a_bad_model_is_refused_with_the_cause(inspect, content, cause):
    done = inspect(content)
    assert done.returncode == 1
    assert cause in done.stderr


def test_a_small_file_cannot_describe_a_huge_layout(inspect):
    side = 4000
    zeros, alternating = i32([0] * side), i32([0, 1] * (side // 2))
    tiling = {0: zeros, 1: alternating, 2: i32([0, 0]), 3: zeros, 4: zeros, 5: zeros}
    model = with_output({1: i32(side * side), 2: i32(side), 3: i32(side), 4: i32(1), 8: {0: tiling}})
    assert "too many tensors, hints or tiles" in inspect(model.package()).stderr


@pytest.mark.skipif(not SHARED.exists(), reason="needs the real models")
def test_a_real_detector_shows_what_is_left_on_the_cpu(inspect):
    done = inspect((SHARED / "coral/models/ssd_v1_tail_edgetpu.tflite").read_bytes())
    assert "DEQUANTIZE x2, TFLite_Detection_PostProcess" in done.stdout
    assert "[1, 1917, 91]" in done.stdout

"""What libedgetpu does with an interpreter's tensors, and which it refuses."""

import contextlib
import ctypes
import struct
from dataclasses import replace

import pytest
from support.delegate import operator_of
from support.emulated_outputs import emulated_outputs
from support.in_process import MANY, SMALL, check, inputs_of, simulated
from support.inference import simulated_outputs
from support.interpreter import EDGE_TPU_CONTEXT, Interpreter
from support.models import Model, Tensor, noise


def test_tensors_keep_the_operators_order_and_an_unread_output_is_skipped(program, coral):
    rig = program.use(coral(start="warm", mix_inputs=True).initialize())
    rig.emulator.add_model(MANY.write(rig.folder))
    inputs = inputs_of(MANY)
    expected = emulated_outputs(MANY, *inputs)
    whole = program.load(MANY)
    assert whole.invoke(*inputs) == expected
    assert [whole.read(index) for index in whole.inputs] == inputs
    assert program.load(MANY, unread=[1]).invoke(*inputs) == [expected[0], None, expected[2]]
    assert rig.stick.status()["caching_runs"] == 1


def test_a_batch_is_one_inference_for_each_row(program, ready):
    program.use(ready(2))
    interpreter = program.load(MANY)
    for rows in (3, 20, 1):
        for index, tensor in zip(interpreter.inputs, MANY.inputs, strict=True):
            interpreter.resize(index, (rows, *tensor.shape[1:]))
        interpreter.allocate()
        assert [interpreter.shape(i) for i in interpreter.outputs] == [(rows, *t.shape[1:]) for t in MANY.outputs]
        inputs = [inputs_of(MANY, row) for row in range(rows)]
        outputs = interpreter.invoke(*map(b"".join, zip(*inputs, strict=True)))
        assert outputs == list(map(b"".join, zip(*(simulated(MANY, row) for row in inputs), strict=True)))


@pytest.mark.parametrize(("model", "shape"), [(SMALL, (1, 16, 8, 3)), (SMALL, (0, 8, 8, 3)), (MANY, (2, 5, 5, 3))])
def test_any_other_resize_is_refused(program, ready, model, shape):
    program.use(ready(1))
    interpreter = program.load(model)
    interpreter.resize(interpreter.inputs[0], shape)
    with pytest.raises(RuntimeError, match=r"'t\\xff\d' is .* but the model was compiled for .*first dimension"):
        interpreter.allocate()


def test_state_is_carried_in_the_interpreters_tensor_across_a_restart(program, ready):
    daemon = program.use(ready(1))
    model = Model("stateful", [Tensor((1, 8)), Tensor((1, 20), "int8", state=True)])
    interpreter, state = program.load(model), bytes(20)
    for step in range(3):
        frame = noise(str(step), 8)
        output, state = simulated(model, [frame, state])
        assert interpreter.invoke(frame) == [output]
        assert interpreter.read(interpreter.inputs[1]) == state
        if step == 0:
            daemon.restart()


def test_the_outputs_of_early_compilers_are_narrowed(program, ready):
    program.use(ready(1))
    wide = Tensor((1, 16), scale=0.5, zero_point=10)
    model = Model("early", outputs=[replace(wide, device_dtype="float32"), replace(wide, device_dtype="uint16")])
    interpreter = program.load(model)
    for seed in range(20):
        inputs = inputs_of(model, seed)
        floats, shorts = simulated_outputs(model.custom_options(), inputs, [64, 32])
        scaled = [ctypes.c_float(x / wide.scale + wide.zero_point).value for x in struct.unpack("16f", floats)]
        expected = [bytes(int(max(0, min(x, 255))) for x in row) for row in (scaled, struct.unpack("16h", shorts))]
        assert interpreter.invoke(*inputs) == expected


@pytest.mark.parametrize("tensor_size", [104, 120])
def test_an_interpreter_with_another_layout_is_refused(program, ready, tensor_size):
    program.use(ready(1))
    with pytest.raises(RuntimeError, match="unsupported interpreter"):
        program.blank(MANY, tensor_size=tensor_size).apply(program.delegate())


def test_an_invoke_with_a_buffer_handle_fails_and_the_next_one_works(program, ready):
    program.use(ready(1))
    interpreter = program.load(SMALL)
    assert interpreter.external_contexts[EDGE_TPU_CONTEXT]
    interpreter.tensors[interpreter.inputs[0]].buffer_handle = 7
    with pytest.raises(RuntimeError, match="has a buffer handle"):
        check(interpreter, SMALL)
    interpreter.tensors[interpreter.inputs[0]].buffer_handle = -1
    check(interpreter, SMALL)


def test_a_model_that_cannot_run_is_refused_with_the_cause(program, ready, capfd):
    program.use(ready(1))
    with pytest.raises(RuntimeError, match="hints are incomplete.*Hint: ") as refusal:
        program.load(Model("incomplete", complete_hints=False))
    assert capfd.readouterr().err == str(refusal.value)

    options, inputs, outputs = operator_of(SMALL)
    for operator, cause in [
        ((b"<html>", inputs, outputs), "not a TensorFlow Lite model or an Edge TPU package"),
        ((options, inputs * 2, outputs), "has 2 inputs and 1 output, but was compiled with 1 and 1"),
        ((options, inputs, [outputs[0] | {"dtype": "int8"}]), r"is int8\[1, 10\], but"),
        ((options, inputs, [outputs[0] | {"dtype": "int64"}]), "a type that no Edge TPU takes"),
    ]:
        with contextlib.closing(Interpreter(*operator)) as interpreter, pytest.raises(RuntimeError, match=cause):
            interpreter.apply(program.delegate()).allocate()

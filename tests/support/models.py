"""Builds small compiled models of our own, in the real format. Their instructions are noise: no chip could run them.

    path = Model("camera", inputs=[Tensor((1, 8, 8, 3))], outputs=[Tensor((1, 10))]).write(tmp_path)

As a script, it writes SAMPLES into a folder, for the C++ tests.
"""

import hashlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from flatbuffers import flexbuffers
from support.flat_tables import Packed, i16, i32, serialize
from support.layers import TYPES, Layer, Tensor

BUILTIN_OPERATORS = {"CONV_2D": 3, "DEQUANTIZE": 6, "RESIZE_BILINEAR": 23, "ARG_MAX": 56, "QUANTIZE": 114, "GELU": 150}
EDGE_TPU_OPERATOR = "edgetpu-custom-op"
OUTPUT, INPUT, PARAMETERS, SCRATCH = range(4)
TO_DEVICE, FROM_DEVICE = range(2)
STAND_ALONE, CACHING, EXECUTION_ONLY = range(3)


def noise(seed: str, size: int) -> bytes:
    return hashlib.shake_128(seed.encode()).digest(size)


def dma(buffer, direction, size, name="", offset=0):
    return {0: Packed("b", 1), 1: {0: {0: i16(buffer), 2: name}, 1: i32(offset), 2: i32(size)}, 2: i16(direction)}


def instructions(chunk):
    return {0: Packed("b", 2), 1: {0: i32(chunk)}}


def interrupt(number):
    return {0: Packed("b", 3), 1: {0: i16(number)}, 2: i16(FROM_DEVICE)}


def fence():
    return {0: Packed("b", 4), 1: {}}


@dataclass(frozen=True)
class Model:
    name: str = "model"
    inputs: Sequence[Tensor] = (Tensor((1, 8, 8, 3)),)
    outputs: Sequence[Tensor] = (Tensor((1, 10)),)
    parameter_bytes: int = 4096
    # A stand-alone model sends its parameters with every run.
    cached: bool = True
    # Models that differ get different tokens, unless one is given.
    token: int | None = None
    scratch_bytes: int = 0
    # They follow the Edge TPU operator. A name that is not built in is a custom operator's.
    cpu_operators: Sequence[str] = ()
    complete_hints: bool = True
    # 0 makes a model that was never compiled.
    edge_tpu_operators: int = 1
    # Changes the table of the main executable, to make a damaged or unusual model.
    edit: Callable[[dict], object] | None = field(default=None, repr=False)

    def input_layers(self) -> list[Layer]:
        return [Layer(replace(t, name=t.name or f"in{i}"), False) for i, t in enumerate(self.inputs)]

    def output_layers(self) -> list[Layer]:
        """The operator's outputs, then the state."""
        own = [replace(t, name=t.name or f"out{i}") for i, t in enumerate(self.outputs)]
        state = [layer.tensor for layer in self.input_layers() if layer.tensor.state]
        return [Layer(t, True) for t in own + [replace(t, name=t.name + "_variable_output") for t in state]]

    def _executable(self, type, hints, chunks, parameters):
        token = int.from_bytes(noise(repr(self), 8), "little") if self.token is None else self.token
        return {
            3: i32(1),
            5: [{0: noise(f"{self!r} {type} {i}", 256)} for i in range(chunks)],
            6: parameters,
            7: {0: hints, 1: Packed("b", 1)},
            10: "beagle",
            13: i16(type),
            14: Packed("Q", token if self.cached else 0),
        }

    def package(self) -> bytes:
        inputs, outputs = self.input_layers(), self.output_layers()
        parameters = noise(repr(self), self.parameter_bytes)
        start = [instructions(0), dma(PARAMETERS, TO_DEVICE, len(parameters))]

        hints = start[:1] if self.cached else start[:]
        hints += [dma(INPUT, TO_DEVICE, layer.raw_bytes, layer.tensor.name) for layer in inputs]
        if self.scratch_bytes:
            hints += [dma(SCRATCH, FROM_DEVICE, self.scratch_bytes), fence()]
            hints += [instructions(1), dma(SCRATCH, TO_DEVICE, self.scratch_bytes)]
        if self.complete_hints:
            # Last first, since the compiler does not keep to the layers' order either.
            hints += [dma(OUTPUT, FROM_DEVICE, layer.raw_bytes, layer.tensor.name) for layer in reversed(outputs)]
            hints.append(interrupt(0))

        type = EXECUTION_ONLY if self.cached else STAND_ALONE
        main = self._executable(type, hints, 2 if self.scratch_bytes else 1, b"" if self.cached else parameters)
        main |= {
            4: i32(self.scratch_bytes),
            8: [each.table() for each in inputs],
            9: [each.table() for each in outputs],
        }
        main[7][1] = Packed("b", int(self.complete_hints))
        if self.edit:
            self.edit(main)
        executables = [main]
        if self.cached:
            executables.append(self._executable(CACHING, [*start, interrupt(0)], 1, parameters))
        return serialize({0: i32(14), 1: serialize({0: [serialize(each) for each in executables]})}, b"DWN1")

    def custom_options(self) -> bytes:
        package = self.package()

        class Binary(str):
            """The package is stored as a string, though it is not text."""

            def encode(self, *_):
                return package

        return bytes(flexbuffers.Dumps({"1": 0, "4": Binary(), "5": -1}))

    def tflite(self) -> bytes:
        tensors = [layer.tensor for layer in self.input_layers() + self.output_layers()[: len(self.outputs)]]
        inputs, outputs = list(range(len(self.inputs))), list(range(len(self.inputs), len(tensors)))
        graph_inputs = [i for i in inputs if not tensors[i].state]
        names = [EDGE_TPU_OPERATOR] * self.edge_tpu_operators + list(self.cpu_operators) or ["CONV_2D"]
        operators = []
        for index, name in enumerate(names):
            if index > 0:
                inputs, outputs = outputs, [len(tensors)]
                tensors.append(Tensor(tensors[-1].shape, "float32", f"cpu{index}"))
            operators.append({0: i32(index), 1: i32(inputs), 2: i32(outputs)})
            if name == EDGE_TPU_OPERATOR:
                operators[-1][5] = self.custom_options()

        def code(name):
            number = BUILTIN_OPERATORS.get(name, 32)
            return {0: Packed("b", min(number, 127)), 3: i32(number)} | ({1: name} if number == 32 else {})

        def table(tensor):
            quantization = {2: Packed("f", [tensor.scale]), 3: Packed("q", [tensor.zero_point])}
            return {
                0: i32(list(tensor.shape)),
                1: Packed("b", TYPES[tensor.dtype][1]),
                3: tensor.name,
                4: {} if tensor.dtype.startswith("float") else quantization,
                5: Packed("b", int(tensor.state)),
            }

        graph = {0: [table(each) for each in tensors], 1: i32(graph_inputs), 2: i32(outputs), 3: operators}
        return serialize({0: i32(3), 1: [code(name) for name in names], 2: [graph], 4: [{}]}, b"TFL3")

    def write(self, folder: Path) -> Path:
        path = folder / f"{self.name}_edgetpu.tflite"
        path.write_bytes(self.tflite())
        return path


SAMPLES = [
    Model("classifier"),
    Model("other_classifier"),
    Model("together_a", token=7),
    Model("together_b", token=7),
    Model("stand_alone", cached=False),
    Model("scratch", scratch_bytes=2048),
    Model(
        "tiled",
        inputs=[Tensor((1, 5, 5, 3)), Tensor((1, 7), "int8", zero_point=-3)],
        outputs=[
            Tensor((1, 9, 7, 3), tiles=(4, 3)),
            Tensor((1, 4, 6, 1), "int8", tiles=(2, 2)),
            Tensor((1, 3, 5, 2), "int16", tiles=(2, 2)),
            Tensor((1, 4, 4, 8)),
        ],
    ),
    Model("sliced", outputs=[Tensor((1, 3, 5, 2), "int16", slices=2), Tensor((1, 4, 6, 1), slices=3)]),
    Model("repeated", inputs=[Tensor((3, 5), "int16", repeated=True)], outputs=[Tensor((3, 5), "int8", repeated=True)]),
    Model(
        "narrowed",
        outputs=[
            Tensor((1, 4), scale=0.5, zero_point=10, device_dtype="float32"),
            Tensor((1, 4), device_dtype="uint16"),
        ],
    ),
    Model("stateful", inputs=[Tensor((1, 8)), Tensor((1, 20), "int8", name="memory", zero_point=-1, state=True)]),
    Model("detector", cpu_operators=["DEQUANTIZE", "GELU", "TFLite_Detection_PostProcess"]),
    Model("incomplete", complete_hints=False),
    Model("uncompiled", edge_tpu_operators=0),
]


def main(folder: Path) -> None:
    """Beside each model go its other two forms, and for each output some raw bytes and the tensor in them."""
    folder.mkdir(exist_ok=True)
    for model in SAMPLES:
        model.write(folder)
        (folder / f"{model.name}.options").write_bytes(model.custom_options())
        (folder / f"{model.name}.package").write_bytes(model.package())
        for i, layer in enumerate(model.output_layers()):
            raw = noise(layer.tensor.name, layer.raw_bytes)
            (folder / f"{model.name}.out{i}.raw").write_bytes(raw)
            (folder / f"{model.name}.out{i}.bin").write_bytes(layer.unpack(raw))
    folder.touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Builds small compiled models of our own, in the real format. Their instructions are noise: no chip could run them.

    path = Model("camera", inputs=[Tensor((1, 8, 8, 3))], outputs=[Tensor((1, 10))]).write(tmp_path)

As a script, it writes SAMPLES into a folder, for the C++ tests.
"""

import hashlib
import itertools
import math
import struct
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import flatbuffers
from flatbuffers import flexbuffers

# For each type: its size, its code in TensorFlow Lite, and its code in a package.
TYPES = {
    "uint8": (1, 3, 0),
    "uint16": (2, 16, 1),
    "int32": (4, 2, 2),
    "float16": (2, 1, 4),
    "float32": (4, 0, 5),
    "int8": (1, 9, 8),
    "int16": (2, 7, 9),
}
BUILTIN_OPERATORS = {"CONV_2D": 3, "DEQUANTIZE": 6, "RESIZE_BILINEAR": 23, "ARG_MAX": 56, "QUANTIZE": 114, "GELU": 150}
EDGE_TPU_OPERATOR = "edgetpu-custom-op"
OUTPUT, INPUT, PARAMETERS, SCRATCH = range(4)
TO_DEVICE, FROM_DEVICE = range(2)
STAND_ALONE, CACHING, EXECUTION_ONLY = range(3)


@dataclass
class Packed:
    """A scalar, or a vector of scalars or structs, with its `struct` format."""

    format: str
    value: object


def i16(value):
    return Packed("h", value)


def i32(value):
    return Packed("i", value)


def serialize(root: dict, identifier: bytes | None = None) -> bytes:
    """A FlatBuffer. A table is a dict from field ids to Packed values, strings, bytes, tables and lists of those."""
    builder = flatbuffers.Builder()

    def vector(data, count, alignment):
        builder.StartVector(1, len(data), alignment)
        builder.head -= len(data)
        builder.Bytes[builder.head : builder.head + len(data)] = data
        builder.vectorNumElems = count
        return builder.EndVector()

    def write(item):
        if isinstance(item, str | bytes):
            return builder.CreateString(item)
        if isinstance(item, Packed):
            rows = [row if isinstance(row, tuple) else (row,) for row in item.value]
            return vector(b"".join(struct.pack("<" + item.format, *row) for row in rows), len(rows), 8)
        if isinstance(item, list):
            children = [write(child) for child in item]
            builder.StartVector(4, len(children), 4)
            for child in reversed(children):
                builder.PrependUOffsetTRelative(child)
            return builder.EndVector()
        scalars = {
            id: part for id, part in item.items() if isinstance(part, Packed) and not isinstance(part.value, list)
        }
        children = {id: write(part) for id, part in item.items() if id not in scalars}
        builder.StartObject(max(item, default=-1) + 1)
        for id, child in children.items():
            builder.PrependUOffsetTRelativeSlot(id, child, 0)
        for id, scalar in scalars.items():
            kind = {"b": "Int8", "h": "Int16", "i": "Int32", "Q": "Uint64", "f": "Float32"}[scalar.format]
            getattr(builder, "Prepend" + kind)(scalar.value)
            builder.Slot(id)
        return builder.EndObject()

    builder.Finish(write(root), identifier)
    return bytes(builder.Output())


def noise(seed: str, size: int) -> bytes:
    return hashlib.shake_128(seed.encode()).digest(size)


def round_up(number, multiple):
    return -(-number // multiple) * multiple


def split(length, parts):
    """Cuts range(length) into nearly equal ranges."""
    return [range(length * i // parts, length * (i + 1) // parts) for i in range(parts)]


def box(axes):
    return {0: Packed("ii", [(axis[0], axis[-1]) for axis in axes])}


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    dtype: str = "uint8"
    name: str = ""
    scale: float = 1 / 256
    zero_point: int = 0
    # An output is cut into so many tiles down and across, with its channels padded to a multiple of 4.
    tiles: tuple[int, int] = (1, 1)
    # An output is described by so many slices of its width, in place of tiles.
    slices: int = 0
    # An input gets an output that feeds it in the next run.
    state: bool = False
    # The first dimension counts executions, each with padding of its own.
    repeated: bool = False
    # The type on the device, where it differs.
    device_dtype: str = ""

    @property
    def size(self) -> int:
        """Bytes, as the caller has them."""
        return math.prod(self.shape) * TYPES[self.dtype][0]


class Layer:
    """A tensor as the device has it. `positions` has the raw index of each element."""

    def __init__(self, tensor: Tensor, is_output: bool):
        self.tensor = tensor
        self.dtype = tensor.device_dtype or tensor.dtype
        self.width = TYPES[self.dtype][0]
        self.pieces = tensor.shape[0] if tensor.repeated else 1
        self.y, self.x, self.z = (1, 1, 1, *tensor.shape[1:])[-3:]
        self.is_output = is_output
        self.body = {}
        count = extent = self.y * self.x * self.z
        self.positions = range(count)
        if is_output and self.y * self.x > 1:
            self.positions, extent = self._slice() if tensor.slices else self._tile()
        self.piece_bytes = round_up(extent * self.width, 8)
        self.raw_bytes = self.piece_bytes * self.pieces
        if self.pieces > 1:
            self.positions = [i * self.piece_bytes // self.width + j for i in range(self.pieces) for j in range(count)]

    def _tile(self):
        down, across = split(self.y, self.tensor.tiles[0]), split(self.x, self.tensor.tiles[1])
        depth = self.z if self.tensor.tiles == (1, 1) else round_up(self.z, 4)
        order = [(y, x) for rows in down for columns in across for y in rows for x in columns]
        start = {pixel: i * depth for i, pixel in enumerate(order)}
        tables = [
            [i * len(across) for i, rows in enumerate(down) for _ in rows],
            [i for i, columns in enumerate(across) for _ in columns],
            [start[rows[0], columns[0]] for rows in down for columns in across],
            [i * depth for columns in across for i in range(len(columns))],
            [i for rows in down for i in range(len(rows))],
            [len(columns) * depth for columns in across for _ in columns],
        ]
        self.body = {0: dict(enumerate(map(i32, tables)))}
        return [start[pixel] + z for pixel in sorted(order) for z in range(self.z)], len(order) * depth

    def _slice(self):
        """Each slice is stored a channel at a time."""
        start, slices, offsets = {}, [], []
        for columns in split(self.x, self.tensor.slices):
            offsets.append(len(start) * self.width)
            strides = [0, len(columns), 1, self.y * len(columns)]
            slices.append({0: box([range(1), range(self.y), columns, range(self.z)]), 1: i32(strides)})
            for z, y, x in itertools.product(range(self.z), range(self.y), columns):
                start[y, x, z] = len(start)
        self.body = {2: {0: slices, 1: i32(offsets)}}
        return [start[place] for place in sorted(start)], len(start)

    def table(self):
        bias = {"int8": 128, "int16": 32768}.get(self.dtype, 0)
        table = {
            0: self.tensor.name,
            1: i32(self.piece_bytes),
            2: i32(self.y),
            3: i32(self.x),
            4: i32(self.z),
            5: {0: i32(self.tensor.zero_point + bias), 1: Packed("f", self.tensor.scale)},
            6: i16(TYPES[self.dtype][2]),
            7: Packed("b", 1 if self.is_output else 2),
            8: self.body,
            9: i32(self.pieces),
        }
        if self.tensor.slices:
            table[11] = box([range(1), range(self.y), range(self.x), range(self.z)])
        return table

    def unpack(self, raw: bytes) -> bytes:
        """The elements in raw bytes, in order and with their true sign."""
        data = bytearray(b"".join(raw[i * self.width : (i + 1) * self.width] for i in self.positions))
        if self.dtype in ("int8", "int16"):
            top = slice(self.width - 1, None, self.width)
            data[top] = bytes(byte ^ 0x80 for byte in data[top])
        return bytes(data)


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

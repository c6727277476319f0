"""The tensors of a made-up model, and how the device lays each one out."""

import itertools
import math
from dataclasses import dataclass

from support.flat_tables import Packed, i16, i32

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

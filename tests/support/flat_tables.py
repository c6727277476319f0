"""Writes FlatBuffers from plain dictionaries, with no schema."""

import struct
from dataclasses import dataclass

import flatbuffers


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

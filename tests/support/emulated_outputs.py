"""The right outputs for a model of ours, on an emulated stick that mixes its inputs."""

from support.emulator import output_pattern, seed_of


def as_sent(layer, data):
    """A caller's tensor as the stick should get it."""
    data = bytearray(data)
    if layer.dtype in ("int8", "int16"):
        top = slice(layer.width - 1, None, layer.width)
        data[top] = data[top].translate(bytes(byte ^ 0x80 for byte in range(256)))
    piece = len(data) // layer.pieces
    return b"".join(data[i : i + piece].ljust(layer.piece_bytes, b"\0") for i in range(0, len(data), piece))


def emulated_outputs(model, *inputs):
    """State included."""
    sent = [as_sent(layer, data) for layer, data in zip(model.input_layers(), inputs, strict=True)]
    last_first = model.output_layers()[::-1]
    size = model.scratch_bytes + sum(layer.raw_bytes for layer in last_first)
    stream = output_pattern(size, seed_of(*sent))[model.scratch_bytes :]
    outputs = []
    for layer in last_first:
        outputs.insert(0, layer.unpack(stream))
        stream = stream[layer.raw_bytes :]
    return outputs

"""Writes each fuzz target's first inputs into a folder of its name, and its dictionary beside that."""

import base64
import json
import re
import shutil
import struct
import sys
from dataclasses import replace
from pathlib import Path

from support import models


def npy_file(descr="|u1", shape=(2, 3), fortran=False, version=1):
    size = int(descr[2:])
    for length in shape:
        size *= length
    header = repr({"descr": descr, "fortran_order": fortran, "shape": shape}).encode() + b"\n"
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + bytes(range(size))


def npy():
    yield from (npy_file(descr) for descr in ("|b1", "|i1", "<i2", ">i4", "=i8", "<f2", ">f4", "<f8"))
    yield from (npy_file(">i2", shape, fortran=True) for shape in ((), (0, 4, 2), (5,), (2, 3, 4), (2, 1) * 4))
    yield from (npy_file(version=version) for version in (2, 3))


def model():
    for sample in models.SAMPLES:
        small = replace(sample, parameter_bytes=16)
        yield from (small.tflite(), small.package())
    link_fields = {1: [{1: models.i32(64)}]}
    yield models.Model(parameter_bytes=16, edit=lambda main: main[5][0].update(link_fields)).custom_options()


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def tensor(dtype, shape, values):
    if isinstance(values, bytes):
        return {"dtype": dtype, "shape": shape, "base64": base64.b64encode(values).decode()}
    return {"dtype": dtype, "shape": shape, "values": values}


def op(name, **keys):
    return {"op": name, **keys}


RANGE = op("range", start=-3, stop=20, step=2)
SLICES = op("tensor_slices", tensors=[tensor("float32", [3, 1], [0.5, -2, "NaN"]), tensor("int8", [3], b"abc")])
RECORDS = op("records", dtype="bool", shape=[2], header_bytes=1, footer_bytes=2)
STAGES = [
    op("shuffle", seed=1, buffer_size=4, reshuffle_each_iteration=True),
    op("repeat", count=3),
    op("skip", count=1),
    op("cast", dtype="float16", component=0),
    op("quantize", dtype="int8", scale=0.5, zero_point=1, component=0),
    op("batch", batch_size=2, drop_remainder=False),
    op("private_thread_pool", num_threads=2),
    op("take", count=5),
]


def dataset():
    widths = {"bool": 1, "uint8": 1, "int8": 1, "int16": 2, "int32": 4, "int64": 8}
    for dtype, width in (widths | {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}).items():
        values = tensor(dtype, [2, 2], [0, 1, 1, 0] if dtype in widths else [-0.0, 1.5, "NaN", "-Infinity"])
        yield from (compact(values), compact(tensor(dtype, [3], b"\1\0\1" * width)))
        yield compact([op("tensor_slices", tensors=[values]), op("cast", dtype=dtype), STAGES[4]])
    for source, file in (RANGE, b""), (SLICES, b""), (RECORDS, b"h\0\1\1\2\1\0ff"), (op("npy"), npy_file(">i2")):
        yield from (compact([source, *stages]) + b"\0" + file for stages in ([], STAGES, [op("repeat"), STAGES[5]]))
    yield from (compact([RANGE, stage]) for stage in STAGES)
    yield compact([RANGE, op("batch", batch_size=5), STAGES[-1] | {"count": 2}, STAGES[5], op("repeat"), STAGES[0]])
    yield compact([op("tensor_slices", tensors=[tensor("uint8", [2, 0], [])]), op("repeat"), STAGES[5]])


def state():
    def device(driver, number, port, adopted=None, clock=None):
        where = {"port": port, "location": port, "last_seen": 1_700_000_000}
        return {"driver": driver, "number": number, **where, "adopted": adopted, "clock": clock}

    stick = device("coral", 0, "pci0000:00/0000:00:14.0/usb2/1", True, "max")
    moved = device("sim", 3, "slot 7", True, "medium")
    for devices in (
        [],
        [stick],
        [device("sim", 0, "slot 0", True, "low"), moved],
        [device("sim", 1, "slot 1", False, "high")],
    ):
        yield compact({"version": 1, "devices": devices})
    yield compact({"version": 2})


# The cues of socket.cpp.
CUT, PASS_MODEL, PASS_NPY, PAD = b"\1", b"\2", b"\3", b"\4"


def send(method, fds=0, **params):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return compact(request | ({"fds": fds} if fds else {})) + b"\n"


def call(method, fds=0, **params):
    return send(method, fds, **params)[:-1] + CUT + b"\n"


def device_calls():
    one = {"devices": ["sim0"]}
    yield call("status") + call("devices.list") + call("metrics.read") + call("events.list", after=1, limit=2)
    yield call("rpc.discover")
    yield call("shutdown", force=True, **one) + call("initialize", timeout_seconds=5, **one)
    yield (
        call("events.subscribe", after=0) + call("reset", force=False, **one) + call("devices.set", clock="max", **one)
    )
    yield call("firmware.import", base64="AAAA") + call("clients.evict", pid=1) + call("clients.evict", client=1)
    for fault in "fail_initialize", "fail_shutdown", "replug", "bad_sensor", "external", "clear":
        yield call("sim.inject", device="sim0", fault=fault, count=1) + call("reset", **one)
    yield call("sim.inject", device="sim0", fault="overheat", celsius=90.5) + call("devices.list")
    yield call("sim.inject", device="sim0", fault="unplug") + call("devices.forget", **one)


def model_calls():
    load = PASS_MODEL + call("model.load", 1, name="camera")
    pixels = tensor("uint8", [1, 4], [1, 2, 3, 4])
    lent = {"dtype": "uint8", "shape": [1, 4], "memory": "$pool", "offset": 0, "lease": "$lease"}
    attached = {"dtype": "uint8", "shape": [1, 4], "memory": "$memory", "offset": 8}

    def run(given, **params):
        return call("model.run", model="$model", inputs=[given], **params)

    yield load + run(pixels, devices=["sim1"]) + call("model.list") + call("model.unload", model="$model")
    yield load + call("debug.subscribe", devices=["sim0"]) + run(pixels, encoding="base64") + call("debug.unsubscribe")
    yield (
        load + run(pixels, timeout_seconds=1).replace(b":", b":" + PAD, 1) + call("clients.list") + call("metrics.read")
    )
    yield load + run(pixels, encoding="shared") + run(lent) + call("memory.open", memory="$pool")
    yield load + run(pixels, encoding="shared") + call("memory.release", leases=["$lease"])
    yield load + PASS_NPY + call("memory.attach", 1) + run(attached) + call("memory.detach", memory="$memory")
    yield (
        load + call("sim.inject", device="sim0", fault="hang") + send("model.run", model="$model", inputs=[pixels]) * 6
    )
    yield call("model.load", base64="AAAA") + load + run(tensor("int8", [1], [1]))
    yield (PASS_MODEL * 16 + b"[" + CUT) * 3


def iterator_calls():
    it = {"iterator": "$iterator"}
    for stages, types, shapes, params in (
        ([RANGE, *STAGES], ["int8"], [[-1]], {"encoding": "base64"}),
        ([RANGE, op("repeat")], ["int64"], [[]], {"encoding": "shared", "max_elements": 3}),
        ([SLICES], ["float32", "int8"], [[1], []], {"output_types": ["float32", "int8"], "output_shapes": [[-1], []]}),
        ([RANGE, op("repeat"), op("batch", batch_size=4096)], ["int64"], [[4096]], {"encoding": "base64"}),
        ([RANGE, op("repeat"), op("batch", batch_size=65536)], ["int64"], [[-1]], {"encoding": "values"}),
        ([op("npy")], ["uint8"], [[3]], {"timeout_seconds": 1}),
    ):
        files = int(stages[0]["op"] == "npy")
        yield b"".join(
            [
                call("iterator.create", devices=["sim0", "sim1"], output_types=types, output_shapes=shapes),
                PASS_NPY * files + call("iterator.init", files, dataset=stages, max_buffer_size=2, **it),
                *(
                    call("iterator.get_next_from_shard", shard_num=n, incarnation_id=1, **it, **params)
                    for n in (0, 1, 1)
                ),
                call("iterator.list") + call("iterator.delete", **it),
            ]
        )


def broadcast_calls():
    group = {"group_size": 2, "group_key": 1, "instance_key": 1}
    receive = send("collective.bcast_recv", device="sim1", dtype="int16", shape=[2], slot=0, timeout_seconds=1, **group)
    for params in {"communication_hint": "ring"}, {"encoding": "shared"}:
        yield receive + call(
            "collective.bcast_send", device="sim0", input=tensor("int16", [2], [1, 2]), **group, **params
        )
    yield receive + send("collective.list") + call("collective.release", group_key=1)


def socket():
    ready = call("initialize")
    for calls in device_calls, model_calls, iterator_calls, broadcast_calls:
        yield from (ready + each for each in calls())
    status = {"jsonrpc": "2.0", "method": "status"}
    batch = [
        status | {"id": "a\\"},
        status,
        1,
        {"jsonrpc": "2.0", "id": 2.5, "method": "events.list", "params": [1, 2]},
    ]
    pretty = json.dumps(batch, indent=1).encode()
    yield from (compact(batch), b"\xef\xbb\xbf" + pretty[:30] + CUT + pretty[30:], pretty.replace(b":", b"", 1))
    yield from (
        wreck + send("status") for wreck in (b"{oops\r\n", b"GET /\n", b"[" * 20 + b"\n", b"[" + PAD * 2 + b"]")
    )


def coral():
    """A byte for the stick, eight for what is done with it, and then mishaps: see coral/target.cpp."""
    start, probe, upload, execute, stop, crash, choice = range(1, 8)
    for stick in range(4):
        for number in range(3):
            run = [upload + number * choice, execute + number * choice]
            yield bytes([stick, start + (stick + 4 * number) * choice, *run, probe, crash, *run[1:], stop, 0])
    for mishap in range(1, 14):
        for wait in 5, 215, 235:
            yield bytes([wait != 5, execute + choice, probe, execute, 0, 0, 0, 0, 0, wait, mishap, 31, 1, 2, 3])


def write_files(folder):
    """What the targets read besides their input."""
    folder.mkdir()
    (folder / "rows.npy").write_bytes(npy_file(shape=(4, 3)))
    tiny = [models.Tensor((1, 4))]
    models.Model("plain", inputs=tiny, outputs=tiny, parameter_bytes=16).write(folder)
    models.Model(
        "intricate",
        inputs=[models.Tensor((1, 5), "int8")],
        outputs=[models.Tensor((1, 3, 3, 3), tiles=(2, 2)), models.Tensor((1, 2048))],
        cached=False,
        scratch_bytes=64,
        edit=lambda main: main[7][0].insert(1, models.interrupt(1)),
    ).write(folder)
    # More transfers than the driver keeps in flight, in both directions.
    models.Model("large", inputs=tiny * 10, outputs=[models.Tensor((1, 10_000))], parameter_bytes=2**21).write(folder)


def words_in(seeds):
    return {word for seed in seeds for word in re.findall(rb"""["'][\w./<>|=$-]{1,32}["']:?""", seed)}


NUMBERS = [str(2**bits + step).encode() for bits in (0, 8, 16, 31, 32, 53, 63, 64) for step in (-1, 0)]
WORDS = [struct.pack("<I", 2**bits + step) for bits in (0, 8, 16, 24, 28, 31) for step in (-1, 0)]

# The seeds of each target, and what its dictionary has besides the quoted words in those.
TARGETS = {
    coral: [bytes([wait, mishap]) for wait in (0, 1, 100) for mishap in range(14)],
    dataset: NUMBERS,
    socket: [*NUMBERS, CUT, PASS_MODEL, PASS_NPY, PAD, b"\r\n", b"\n ", b'"wedge"'],
    state: NUMBERS,
    model: [*WORDS, b"\xff" * 4, b"TFL3", b"DWN1", b"edgetpu-custom-op", b"_variable_output"],
    npy: [*NUMBERS, b"True", b"False", b"L,", b"(", b")", b"[("],
}


def main(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for make, extra_words in TARGETS.items():
        seeds = list(make())
        (folder / make.__name__).mkdir(parents=True)
        for number, seed in enumerate(seeds):
            (folder / make.__name__ / f"{number:03}").write_bytes(seed)
        words = sorted(words_in(seeds).union(extra_words))
        lines = ['"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in words]
        (folder / f"{make.__name__}.dict").write_text("".join(lines))
    write_files(folder / "files")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

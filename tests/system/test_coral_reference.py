"""The driver's traffic and results, against recordings of libedgetpu."""

import hashlib

import pytest
from support.recordings import MODELS, RECORDINGS, digest, input_pattern, recording

pytestmark = pytest.mark.skipif(not RECORDINGS.is_dir(), reason="the recordings of libedgetpu are not here")


def register_writes(trace):
    return [(line["op"], line["name"], int(line["value"], 16)) for line in trace if line.get("op", "")[:5] == "write"]


def with_our_sensor(writes):
    """The one deliberate difference: three writes start the sensor at the end of the open, and it stays on."""
    end = writes.index(("write32", "omc0_d8", 0x80000000)) + 1
    # Each is the register's value until then, with the bits that Google's PCIe driver sets.
    sensor = [
        ("write32", "omc0_d0", 0x02880C80),
        ("write32", "omc0_d8", 0x80000007),
        ("write32", "omc0_dc", 0x03FF0001),
    ]
    closing = [(op, name, value | 7 if name == "omc0_d8" else value) for op, name, value in writes[end:]]
    return writes[:end], sensor, closing


def firmware_blocks(trace):
    return [(line["wValue"], line["len"]) for line in trace if line.get("op") == "dfu_download"]


@pytest.mark.parametrize(
    ("name", "start", "speed", "clock"),
    [
        ("open_cold", "dfu", 3, "max"),
        ("open_cold_usb2", "dfu", 2, "max"),
        # tpud never sends a stick back to its bootloader, but from there on the two are alike.
        ("open_forced_dfu", "dfu", 3, "max"),
        ("open_warm_abandoned", "abandoned", 3, "max"),
        ("open_warm_usb2", "warm", 2, "max"),
        *[(f"open_warm_{clock}", "warm", 3, clock) for clock in ("low", "medium", "high", "max")],
    ],
)
def test_register_writes_equal_the_reference(coral, name, start, speed, clock):
    rig = coral("--clock", clock, start=start, speed=speed).initialize()
    assert rig.call("shutdown")["success"]
    ours, theirs = rig.emulator.trace(), recording(name)

    opening, sensor, closing = with_our_sensor(register_writes(theirs))
    writes = register_writes(ours)
    assert writes == opening + sensor + closing

    assert firmware_blocks(ours) == firmware_blocks(theirs)
    assert [line["reenumerates"] for line in ours if line["type"] == "reset"] == [True] * (start == "dfu")


def sent(trace):
    return [
        (line["role"], line["len"], digest(line)) for line in trace if line["type"] == "bulk" and line["ep"] == "0x01"
    ]


@pytest.mark.parametrize(
    "name",
    [
        "model_conv_standalone",
        "model_conv_standalone_usb2",
        "model_deeplab_scratch",
        "model_mobilenet_025",
        "model_mobilenet_050",
        "model_split_concat",
        "model_tracker_int8",
        "switch_different_tokens",
        "switch_shared_token",
        "switch_standalone",
    ],
)
def test_bulk_bytes_and_outputs_equal_the_reference(coral, name):
    theirs = recording(name)
    rig = coral(start="warm", speed=2 if name.endswith("usb2") else 3).initialize()
    marks = [i for i, line in enumerate(theirs) if line["type"] == "mark"]
    models = {}
    for begin, end in zip(marks, marks[1:], strict=False):
        mark, lines = theirs[begin], theirs[begin:end]
        if mark["what"] == "load":
            models[mark["model"]] = rig.load(MODELS / mark["file"])
        elif mark["what"] == "run":
            sizes = [line["len"] for line in lines if line["type"] == "input"]
            outputs = rig.run(models[mark["model"]], [input_pattern(n, mark["n"], i) for i, n in enumerate(sizes)])
            expected = [digest(line) for line in lines if line["type"] == "output"]
            assert expected and [hashlib.sha256(output).hexdigest() for output in outputs] == expected
    assert sent(theirs) and sent(rig.emulator.trace()) == sent(theirs)

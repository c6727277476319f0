"""Each rule of the device is enforced, and libedgetpu's recorded traffic breaks none."""

import contextlib
import json

import pytest
from support.emulator import FIRMWARE, Emulator
from support.host_scripts import (
    ALONE,
    CHIP_ID,
    INPUT,
    INSTRUCTIONS,
    PARAMETERS,
    PARTNER,
    PLAIN,
    RIVAL,
    SCRATCH,
    cache,
    chunk,
    fails_with,
    feed,
    infer,
    parameters,
)
from support.models import CACHING, EXECUTION_ONLY
from support.programs import EMULATOR, SHARED
from support.usb_host import POWER, TILE_CONFIG, RemoteHost, UsbError

RECORDINGS = SHARED / "coral/traces"


def send_changed_scratch(host):
    cache(host, SCRATCH)
    feed(host, SCRATCH)
    scratch = host.bulk_in(0x81, 1024)
    host.send(INSTRUCTIONS, chunk(SCRATCH, EXECUTION_ONLY, 1))
    host.send(INPUT, scratch[::-1])


def steps(*actions):
    return lambda host: [action(host) for action in actions]


def call(method, *arguments, **options):
    return lambda host: getattr(host, method)(*arguments, **options)


def using(function, model):
    return lambda host: function(host, model)


START = call("start")
HEADER = (256).to_bytes(8, "little")
CACHED = steps(START, using(cache, PLAIN))
UNCACHED = "parameters are not cached"

# For each offence: where the stick starts, what the host does, and the complaint.
OFFENCES = {
    "register in bootloader": ("dfu", call("read", CHIP_ID), "in its bootloader"),
    "block skipped": ("dfu", steps(call("block", 0, b"a"), call("block", 2, b"b")), "block 2 is out of order"),
    "download restarted": ("halfway", call("block", 0, b"a"), "block 0 is out of order"),
    "block too large": ("dfu", call("block", 0, bytes(257)), "has 257 bytes"),
    "no status": ("dfu", steps(call("control", 0x21, 1, 0, 0, b"a"), call("block", 1, b"b")), "status request must"),
    "wrong image": ("dfu", steps(call("download", b"other"), call("reset")), "not the known firmware"),
    "download in firmware": ("warm", call("block", 0, b"a"), "while the firmware was running"),
    "unknown address": ("warm", call("read", 0x1A004), "no register at 0x1a004"),
    "wide access": ("warm", call("read", CHIP_ID, 8), "wrong width, 64"),
    "narrow access": ("abandoned", call("read", TILE_CONFIG, 4), "wrong width, 32"),
    "core asleep": ("warm", call("read", TILE_CONFIG), "before the power state"),
    "wake not polled": (
        "warm",
        steps(call("modify", POWER, 3 << 22, 2 << 22), call("read", TILE_CONFIG)),
        "before the power state",
    ),
    "tiles not polled": (
        "warm",
        steps(call("wake"), call("write", TILE_CONFIG, 0x7F), call("write", 0x400C0, 1)),
        "before tileconfig0",
    ),
    "other fields": ("warm", call("write", 0x1A30C, 0), "changes other fields, bits 0xf0059"),
    "run control missing": (
        "warm",
        steps(call("start", leave_out=0x40210), call("bulk_out", HEADER)),
        "before ringBusProducerRunControl",
    ),
    "wrong piece size": ("warm", steps(call("start", 0x20), call("bulk_out", HEADER)), "before outfeed_chunk_length"),
    "unused endpoint": ("warm", steps(START, call("bulk_out", HEADER, 2)), "multi-endpoint"),
    "header with data": ("warm", steps(START, call("bulk_out", HEADER + chunk(PLAIN, CACHING))), "must be alone"),
    "unknown model": ("warm", steps(START, call("send", INSTRUCTIONS, bytes(16))), "no model"),
    "payload too long": (
        "warm",
        steps(START, call("bulk_out", HEADER), call("bulk_out", bytes(264))),
        "past the end of its payload",
    ),
    "wrong instructions": (
        "warm",
        steps(START, call("send", INSTRUCTIONS, bytes(256))),
        "instructions bytes of hint 0",
    ),
    "wrong tag": (
        "warm",
        steps(START, call("send", INSTRUCTIONS, chunk(PLAIN, CACHING)), call("send", INPUT, parameters(PLAIN))),
        "has tag 1 and length 4096, but",
    ),
    "wrong length": ("warm", steps(CACHED, lambda host: feed(host, PLAIN, bytes(56))), "length 56, but"),
    "wrong parameters": (
        "warm",
        steps(START, call("send", INSTRUCTIONS, chunk(PLAIN, CACHING)), call("send", PARAMETERS, parameters(RIVAL))),
        "parameter bytes of hint 1",
    ),
    "output unread": ("warm", steps(CACHED, using(feed, PLAIN), using(feed, PLAIN)), "output was waiting"),
    "never cached": ("warm", steps(START, using(feed, PLAIN)), UNCACHED),
    "only the token cached": ("warm", steps(CACHED, using(feed, PARTNER)), UNCACHED),
    "evicted by a token": ("warm", steps(CACHED, using(cache, RIVAL), using(feed, PLAIN)), UNCACHED),
    "evicted by a stand-alone": ("warm", steps(CACHED, using(infer, ALONE), using(feed, PLAIN)), UNCACHED),
    "evicted by sleep": ("warm", steps(CACHED, call("sleep"), START, using(feed, PLAIN)), UNCACHED),
    "evicted by a reset": ("warm", steps(CACHED, call("reset"), using(feed, PLAIN)), UNCACHED),
    "scratch changed": ("warm", steps(START, send_changed_scratch), "scratch bytes"),
}


@pytest.mark.parametrize("offence", OFFENCES)
def test_a_broken_rule_fails_the_emulator(offence, model_files, capfd):
    start, misbehave, complaint = OFFENCES[offence]
    emulator = Emulator(EMULATOR, start=start, models=model_files)
    host = RemoteHost(emulator.env)
    try:
        host.open()
        with contextlib.nullcontext() if offence == "wrong image" else fails_with("PIPE"):
            misbehave(host)
        (violation,) = emulator.violations()
    finally:
        host.kill()
        status = emulator.close()
    assert complaint in violation
    assert status == 99
    assert violation in capfd.readouterr().err


@pytest.mark.skipif(not RECORDINGS.is_dir(), reason="the recordings of libedgetpu are not beside the checkout")
@pytest.mark.parametrize(
    ("recording", "start", "speed"),
    [
        ("open_cold", "dfu", 3),
        ("open_cold_usb2", "dfu", 2),
        ("open_warm_low", "warm", 3),
        ("open_warm_abandoned", "abandoned", 3),
    ],
)
def test_libedgetpu_breaks_no_rule_and_reads_what_it_recorded(emulator, new_host, recording, start, speed):
    emulator.stick.replug(start, speed=speed)
    host = new_host()
    host.open()
    if start == "dfu":
        host.download(FIRMWARE)
    with contextlib.suppress(UsbError):
        host.reset()
    host.open(0x9302)

    def accesses(lines):
        # The recordings have no fuse revision in the chip's id.
        return [line | {"seq": 0, "stick": 0} for line in lines if line.get("name") not in (None, "omc0_00")]

    recorded = accesses(map(json.loads, (RECORDINGS / f"{recording}.jsonl").read_text().splitlines()))
    for line in recorded:
        if line["dir"] == "in":
            host.read(int(line["reg"], 16))
        else:
            host.write(int(line["reg"], 16), int(line["value"], 16))
    assert len(recorded) > 80
    assert accesses(emulator.trace()) == recorded

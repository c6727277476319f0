"""A fault of each kind at the transfers of a cold open and of a close.

A sample of the transfers is tried, or with TPUD_EXHAUSTIVE=1 every one. The heap is checked by AddressSanitizer, under
scripts/test-sanitized.
"""

import functools
import os
import random

import pytest
from support.coral import EXHAUSTIVE, Rig
from support.daemon import wait_until

SAMPLE = 4
# For each kind of fault, the sticks that take one case each. The waits for a timeout then overlap. But the emulator
# serves them all on one thread, so on a busy machine many sticks would miss the driver's deadlines.
STICKS = {"unplug": 2, "stall": 1, "timeout": 3, "short": 1, "error": 1}


@functools.cache
def transfers_in():
    """Of a cold `initialize` and of a `shutdown`. The least of a few counts, since a periodic probe can add to one."""
    counts = {"initialize": [], "shutdown": []}
    with Rig(trace=False) as rig:
        for _ in range(3):
            rig.stick.replug()
            for method, seen in counts.items():
                before = rig.stick.status()["transfers"]
                assert rig.call(method, devices=["tpu0"])["success"]
                seen.append(rig.stick.status()["transfers"] - before)
    return {method: min(seen) for method, seen in counts.items()}


def batches(method, kind):
    positions = range(1, transfers_in()[method] + 1)
    if not EXHAUSTIVE:
        positions = random.Random(method + kind).sample(positions, SAMPLE)
    return [positions[i : i + STICKS[kind]] for i in range(0, len(positions), STICKS[kind])]


def names_in(rig):
    """A call that names no device would pass over a stick whose return udev has yet to announce."""
    return [f"tpu{number}" for number in range(len(rig.emulator.sticks))]


def resources(rig):
    """The fewest descriptors and threads in a few looks, since reading sysfs or answering a call takes some briefly."""
    folder = f"/proc/{rig.process.pid}"
    return [min(len(os.listdir(f"{folder}/{kind}")) for _ in range(50)) for kind in ("fd", "task")]


def strike(rig, method, kind, positions):
    cases = list(zip(rig.emulator.sticks, positions, strict=False))
    for stick, position in cases:
        stick.fault(kind, position)
    result = rig.call(method, devices=names_in(rig))
    for (stick, position), device in zip(cases, result["devices"], strict=False):
        status = stick.status()
        assert status["faults_armed"] == 0, f"transfer {position} was never made"
        if method == "initialize" and kind != "unplug":
            assert device["success"], f"one bad transfer, number {position}, made {device}"
        if not status["attached"]:
            stick.replug()


@pytest.mark.parametrize("kind", STICKS)
@pytest.mark.parametrize("method", ["initialize", "shutdown"])
def test_a_fault_at_any_transfer_leaves_nothing_behind(coral, method, kind):
    rig = coral(sticks=STICKS[kind], start="warm", trace=False).initialize()
    rig.call("shutdown")
    idle = resources(rig)

    for positions in batches(method, kind):
        if method == "initialize":
            for stick in rig.emulator.sticks:
                stick.replug()
        else:
            rig.initialize()
        strike(rig, method, kind, positions)

        rig.initialize(*names_in(rig))
        assert all(stick.status()["started"] for stick in rig.emulator.sticks), positions
        result = rig.call("shutdown")
        assert result["success"], f"after {positions}: {result}"
        for status in (stick.status() for stick in rig.emulator.sticks):
            assert (status["asleep"], status["handles"], status["waiting"]) == (True, 0, 0), positions

    wait_until(lambda: all(map(int.__le__, resources(rig), idle)), "descriptors and threads to be given back")

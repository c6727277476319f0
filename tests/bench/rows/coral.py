"""The Coral driver on the emulator. libedgetpu is not run: its figures are the fixed sleeps in its source."""

import subprocess
import tempfile
import time
from pathlib import Path

from bench.row import HELPERS, Row, side_by_side
from support.coral import Rig
from support.emulator import Emulator
from support.models import Model, Tensor
from support.programs import EMULATOR

# As an owner's kernel log has it.
ENUMERATION_MS = 426

IMAGE = Tensor((1, 224, 224, 3))
MODELS = {
    "150 KB in, 1 KB out": Model("classifier", inputs=[IMAGE], outputs=[Tensor((1, 1001))]),
    "150 KB in, 150 KB of signed tiles out": Model(
        "segmenter", inputs=[IMAGE], outputs=[Tensor((1, 112, 112, 12), "int8", tiles=(4, 4))]
    ),
}


def open_ms(rig, start):
    """The whole `initialize` call, with the state file's sync."""
    assert rig.call("shutdown")["success"]
    rig.stick.replug(start)
    rig.wait_for("tpu0", state="off", bootloader=start == "dfu")
    began = time.perf_counter()
    rig.initialize()
    return (time.perf_counter() - began) * 1e3


def open_rows():
    with Rig(trace=False) as rig:
        rig.stick.enumeration_ms(ENUMERATION_MS)
        warm, cold = side_by_side(lambda: open_ms(rig, "warm"), lambda: open_ms(rig, "dfu"), rounds=7)
    yield Row(
        "Open a stick that has firmware (emulated)",
        f"{warm:.1f} ms",
        "libedgetpu sleeps 2,000 ms",
        f"{2000 / warm:.0f}x faster",
        "20x faster",
        2000 / warm >= 20,
    )
    yield Row(
        f"Open from the bootloader (emulated, with {ENUMERATION_MS} ms of re-enumeration)",
        f"{cold:.0f} ms",
        "libedgetpu sleeps 3,000 ms",
        f"re-enumeration + {cold - ENUMERATION_MS:.0f} ms",
        "re-enumeration + 200 ms",
        cold - ENUMERATION_MS <= 200,
    )


def cpu_rows():
    for description, model in MODELS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = model.write(Path(folder))
            with Emulator(EMULATOR, start="warm", models=[path], trace=False) as emulator:
                printed = subprocess.check_output([HELPERS / "coral_cpu", path, "300"], env=emulator.env)
        microseconds, calls = map(float, printed.split())
        yield Row(
            f"CPU time in the driver and libusb for an inference, {description} (emulated)",
            f"{microseconds:.1f} µs, plus {calls:.0f} system calls",
        )


def measure():
    yield from open_rows()
    yield from cpu_rows()

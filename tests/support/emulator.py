"""Runs coral-emulator for a test, and scripts its sticks. docs/emulator.md lists the commands."""

import hashlib
import json
import os
import random
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

# Stands in for Google's firmware, and has its size and the first bytes by which it is found in a library.
FIRMWARE = bytes.fromhex("021e570214fac22fc231c22322122468") + random.Random(1).randbytes(10_783 - 16)
FIRMWARE_SHA256 = hashlib.sha256(FIRMWARE).hexdigest()


def output_pattern(size, seed=0):
    """What a stick sends in one inference. The seed is the inference's number, or `seed_of` its inputs."""
    first = 1 + 1_000_003 * seed
    return bytes((k * 2_654_435_761 >> 24) & 0xFF for k in range(first, first + size))


def seed_of(*inputs):
    """The seed under `mix_inputs`. Each input is as the stick gets it: signs inverted, but padding is added here."""
    padded = b"".join(bytes(each) + bytes(-len(each) % 8) for each in inputs)
    return int.from_bytes(hashlib.sha256(padded).digest()[:4], "little")


class EmulatorError(Exception):
    """The emulator refused a command."""


class Stick:
    """Each control command is a method, and returns the stick's status: `stick.fault("stall", 3)["transfers"]`."""

    def __init__(self, emulator, number):
        self._emulator = emulator
        self._number = number

    def __getattr__(self, verb):
        if verb.startswith("_"):
            raise AttributeError(verb)
        return lambda *arguments: self._emulator.command(verb, self._number, *arguments)

    def replug(self, start="dfu", *, port=None, speed=None):
        words = [start, *(["port", port] if port else []), *(["speed", speed] if speed else [])]
        return self._emulator.command("replug", self._number, *words)


class Emulator:
    """A testbed that programs can join and leave. As a context manager, it fails if any of them broke a rule."""

    def __init__(self, program, *, sticks=1, start="dfu", speed=3, models=(), mix_inputs=False, run_ms=0, trace=True):
        self._folder = tempfile.TemporaryDirectory(prefix="coral-")
        folder = Path(self._folder.name)
        self.firmware = folder / "firmware.bin"
        self.firmware.write_bytes(FIRMWARE)
        self.control_socket = folder / "control"
        self._trace = folder / "trace.jsonl"
        self._lock = threading.Lock()

        flags = [f"--sticks={sticks}", f"--start={start}", f"--speed={speed}", f"--run-ms={run_ms}"]
        flags += [f"--firmware={self.firmware}", f"--control={self.control_socket}"]
        flags += [f"--model={model}" for model in models]
        flags += ["--mix-inputs"] * mix_inputs + [f"--trace={self._trace}"] * trace
        # The command only waits for its input to end, so the emulator cannot outlive this process.
        self._process = subprocess.Popen(
            [program, *flags, "--", "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        if not self._process.stdout.readline():
            raise EmulatorError(f"coral-emulator exited with status {self._process.wait()}")
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(str(self.control_socket))
            self._control = control.makefile("rw")

        self.sticks = [Stick(self, number) for number in range(sticks)]
        # What a program needs, on top of its usual environment, to see the sticks.
        self.settings = dict(entry.split("=", 1) for entry in self.command("environment")["environment"])
        if sticks > 1:
            # One stick can then leave while another is opened.
            known_leak = Path(__file__).with_name("libusb.lsan")
            self.settings["LSAN_OPTIONS"] = f"suppressions={known_leak}:print_suppressions=0"
        self.env = os.environ | self.settings

    @property
    def stick(self):
        return self.sticks[0]

    def command(self, *words):
        line = " ".join(map(str, words))
        with self._lock:
            print(line, file=self._control, flush=True)
            reply = json.loads(self._control.readline())
        if not reply.pop("ok"):
            raise EmulatorError(f"{line}: {reply['error']}")
        return reply

    def add_model(self, path):
        self.command("model", path)

    def run(self, *command, **options):
        """Runs a program to its end inside the testbed."""
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=60, **options)

    def trace(self):
        """The traffic so far, one dictionary a line."""
        return [json.loads(line) for line in self._trace.read_text().split("\n")[:-1]]

    def violations(self):
        return self.command("violations")["violations"]

    def close(self):
        """Returns the emulator's exit status."""
        self._control.close()
        self._process.communicate(timeout=60)
        self._folder.cleanup()
        return self._process.returncode

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            violations = self.violations()
        finally:
            status = self.close()
        if failure is None:
            assert not violations, f"the host broke rules of the device: {violations}"
            assert status == 0, f"coral-emulator exited with status {status}"

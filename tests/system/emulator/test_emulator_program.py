"""coral-emulator as a command, under stock tools."""

import os
import signal
import subprocess
import sys

import pytest
from support.programs import EMULATOR


def emulate(*arguments):
    return subprocess.run([EMULATOR, *arguments], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(("speed", "packet"), [("2", "512 bytes"), ("3", "1024 bytes")])
def test_lsusb_accepts_the_stick(speed, packet):
    result = emulate("--start", "warm", "--speed", speed, "--", "lsusb", "-v", "-d", "18d1:9302")
    assert result.returncode == 0
    assert (result.stdout.count(packet), result.stdout.count("Endpoint Descriptor:")) == (5, 6)
    assert "SuperSpeed USB Device Capability" in result.stdout
    assert "Couldn't open" not in result.stderr


def test_dfu_util_lists_each_bootloader():
    result = emulate("--sticks", "2", "--", "dfu-util", "-l")
    assert (result.returncode, result.stdout.count("Found DFU: [1a6e:089a]")) == (0, 2)


def test_dfu_util_can_load_the_firmware(emulator):
    emulator.stick.replug()
    emulator.run("dfu-util", "-d", "1a6e:089a", "-D", emulator.firmware, "-R")
    assert emulator.stick.status()["id"] == "18d1:9302"


def test_exits_as_its_command_does():
    assert emulate("--", "sh", "-c", "exit 7").returncode == 7


def test_passes_signals_on():
    # Not a shell's trap, which misses a signal that comes just before the shell blocks.
    script = "import signal as s; s.pthread_sigmask(s.SIG_BLOCK, [15]); print(flush=True); s.sigwait([15]); exit(3)"
    with subprocess.Popen([EMULATOR, "--", sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGTERM)
        assert child.wait(timeout=60) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--start", "hot", "--", "true"], "not one of dfu, warm"),
        (["--speed", "1", "--", "true"], "--speed"),
        (["--model", os.devnull, "--", "true"], "cannot load the model"),
        (["--do", "explode 0", "--", "true"], "there is no command"),
        (["--", "/no/such/program"], "cannot start"),
        ([], "no command"),
    ],
)
def test_says_why_it_cannot_start(arguments, cause):
    result = emulate(*arguments)
    assert result.returncode == 125
    assert cause in result.stderr

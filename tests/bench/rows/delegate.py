"""The drop-in libedgetpu on the simulator. Google's is not run: its figure is the fixed sleeps in its source."""

import contextlib
import pickle
import signal
import statistics
import subprocess
import sys

from bench.row import Row
from bench.rows.inference import A, devices
from support.delegate import operator_of
from support.programs import LIBEDGETPU, SOURCE

# Many short rounds, so that their median passes over the ones that the machine disturbed.
ROUNDS, INVOKES = 301, 4


@contextlib.contextmanager
def program(daemon):
    """Gives the seconds to a new process's first result, and a function that has it invoke so many times."""
    command = [sys.executable, "-B", "-m", "bench.delegate_user", LIBEDGETPU, daemon.folder / "operator"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    env = daemon.env | {"TPUD_ALLOW_SIMULATED": "1"}
    with subprocess.Popen(command, cwd=SOURCE / "tests", env=env, text=True, **pipes) as process:

        def invoke(count):
            print(count, file=process.stdin, flush=True)
            return process.stdout.readline()

        yield float(process.stdout.readline()), invoke


def first_result_seconds(daemon):
    with program(daemon) as (seconds, _):
        return seconds


def invoke_and_device_seconds(daemon, invoke):
    before = daemon.devices()["sim0"]["busy_seconds"]
    ours = float(invoke(INVOKES))
    return ours, (daemon.devices()["sim0"]["busy_seconds"] - before) / INVOKES


def seconds_to_give_up(daemon, invoke):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        return float(invoke(INVOKES).split("failed")[1])
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def measure():
    with devices(1) as daemon:
        (daemon.folder / "operator").write_bytes(pickle.dumps(operator_of(A)))
        first_result_seconds(daemon)
        first = statistics.median(first_result_seconds(daemon) for _ in range(9))
        yield Row(
            "First result in a new process through libedgetpu, 4 MB model cached (simulated)",
            f"{first * 1e3:.1f} ms",
            "libedgetpu sleeps 2,000 ms",
            f"{2 / first:.0f}x faster",
            "100x faster",
            2 / first >= 100,
        )

        with program(daemon) as (_, invoke):
            rounds = [invoke_and_device_seconds(daemon, invoke) for _ in range(ROUNDS)]
            ours, own = sorted(rounds, key=lambda each: each[0] / each[1])[ROUNDS // 2]
            yield Row(
                "One client through libedgetpu, 150 KB input (simulated)",
                f"{ours * 1e3:.3f} ms",
                f"the device {own * 1e3:.3f} ms",
                f"{ours / own:.3f}x",
                "at most 1.05x",
                ours / own <= 1.05,
            )

            seconds = seconds_to_give_up(daemon, invoke)
            yield Row(
                "An invoke gives up on a frozen daemon",
                f"{seconds:.1f} s",
                "Frigate's watchdog 10 s",
                target="under 10 s",
                met=seconds < 10,
            )

"""The control plane: status, shutdown, and a daemon with nothing to do."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

from bench.callers import tpuctl
from bench.row import HELPERS, Row, side_by_side
from support.daemon import Daemon

LOAD = HELPERS / "line_load"
STATUS = '{"jsonrpc":"2.0","id":1,"method":"status"}'
CORES = sorted(os.sched_getaffinity(0))


@contextlib.contextmanager
def echo_server(path):
    with subprocess.Popen([LOAD, "serve", path], stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        try:
            yield server
        finally:
            server.kill()


def drive(socket, clients, core):
    command = ["taskset", "-c", str(core), LOAD, "drive", socket, str(clients), "0.5", STATUS]
    return [float(word) for word in subprocess.check_output(command).split()]


def status_rows():
    with Daemon("--simulate", 4) as daemon, echo_server(daemon.folder / "echo") as echo:
        daemon.call("initialize")
        for server in daemon.process, echo:
            os.sched_setaffinity(server.pid, CORES[:1])
        sockets = daemon.socket, daemon.folder / "echo"

        ours, floor = side_by_side(*(lambda each=each: drive(each, 1, CORES[0])[1] for each in sockets))
        yield Row(
            "`status` round trip, one core",
            f"{ours:.2f} µs",
            f"echo {floor:.2f} µs",
            f"{ours / floor:.2f}x",
            "at most 1.6x",
            ours / floor <= 1.6,
        )

        ours, floor = side_by_side(*(lambda each=each: drive(each, 64, CORES[-1])[0] for each in sockets))
        yield Row(
            "`status`, 64 clients",
            f"{ours / 1e3:.0f}k/s",
            f"echo {floor / 1e3:.0f}k/s",
            f"{ours / floor:.2f}x",
            "at least 0.5x",
            ours / floor >= 0.5,
        )


def shutdown_ms(daemon):
    daemon.call("initialize")
    began = time.perf_counter()
    tpuctl(daemon, "shutdown")
    return (time.perf_counter() - began) * 1e3


def shutdown_rows():
    with (
        Daemon("--simulate", 1, "--sim-time-scale", 0) as instant,
        Daemon("--simulate", 1) as one,
        Daemon("--simulate", 64) as many,
    ):
        overhead, one_ms, many_ms = side_by_side(
            *(lambda each=each: shutdown_ms(each) for each in (instant, one, many)), rounds=41
        )
    yield Row(
        "`tpuctl shutdown`, whole process, with the state file's sync, on a simulated device that takes no time",
        f"{overhead:.2f} ms",
        target="at most 5 ms",
        met=overhead <= 5,
    )
    yield Row(
        "`tpuctl shutdown`, 64 simulated devices",
        f"{many_ms:.2f} ms",
        f"one device {one_ms:.2f} ms",
        f"{many_ms / one_ms:.2f}x",
        "at most 1.5x",
        many_ms / one_ms <= 1.5,
    )


def idle_rows(seconds=10):
    with Daemon("--simulate", 4) as daemon:
        daemon.call("initialize")
        process = Path(f"/proc/{daemon.process.pid}")

        def cpu_seconds():
            return sum(int(path.read_text().split()[0]) for path in process.glob("task/*/schedstat")) / 1e9

        before = cpu_seconds()
        time.sleep(seconds)
        percent = (cpu_seconds() - before) / seconds * 100
        megabytes = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    yield Row(
        "Idle, four simulated devices ready",
        f"{megabytes:.1f} MB, {percent:.3f}% CPU",
        target="12 MB, 0.1%",
        met=megabytes <= 12 and percent < 0.1,
    )


def measure():
    yield from status_rows()
    yield from shutdown_rows()
    yield from idle_rows()

"""What each ill-behaved client costs another, who asks for `status` every millisecond."""

import contextlib
import multiprocessing
import statistics
import time

import unruly
from bench.row import Row
from support.daemon import Daemon, wait_until

SECONDS = 1.5
INTERVAL = 0.001


def misbehave(client, daemon):
    end = time.monotonic() + SECONDS
    with daemon.connect() as watcher:
        while time.monotonic() < end:
            with client(daemon):
                pass
            wait_until(lambda: watcher.call("status")["clients"] <= 2)


def waits_ms(client, daemon):
    culprit = multiprocessing.get_context("fork").Process(target=misbehave, args=(client, daemon))
    with daemon.connect() as connection:
        culprit.start()
        while culprit.is_alive():
            time.sleep(INTERVAL)
            began = time.perf_counter()
            connection.call("status")
            wait = time.perf_counter() - began
            # A stall also counts for the calls that would have been made during it.
            while wait > 0:
                yield wait * 1e3
                wait -= INTERVAL
    assert culprit.exitcode == 0


def measure():
    for name, client in unruly.CLIENTS.items():
        with contextlib.closing(Daemon()) as daemon:
            waits = list(waits_ms(client, unruly.start(daemon)))
        p99 = statistics.quantiles(waits, n=100)[-1]
        yield Row(
            name.replace("_", " ").capitalize(),
            f"{p99:.1f} ms (worst {max(waits):.1f})",
            target="under 10 ms",
            met=p99 < 10,
        )

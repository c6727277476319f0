"""What people ask about the devices, and tell them, with 1, 6 and 64 simulated devices that take no time."""

import contextlib

from bench.callers import Line, bare_exchange_seconds, request, run_quietly, tpuctl
from bench.row import across_sizes, timed
from support.daemon import Daemon
from support.inference import Loaded
from support.models import Model

COUNTS = 1, 6, 64
METHODS = "status", "devices.list", "clients.list", "events.list", "metrics.read", "initialize"
VERBS = "", "list", "health", "ps", "events", "metrics", "wait", "initialize"


def busy_daemon(stack, count):
    """With as many clients as devices, which have each run a model."""
    daemon = stack.enter_context(Daemon("--simulate", count, "--sim-time-scale", 0))
    daemon.call("initialize")
    for index in range(count):
        Loaded(daemon.connect(), Model()).run(devices=[f"sim{index}"])
    return daemon


def measure():
    with contextlib.ExitStack() as stack:
        daemons = [busy_daemon(stack, count) for count in COUNTS]
        lines = [Line(daemon.connect().socket) for daemon in daemons]
        for method in METHODS:
            asked = request(method)
            bare = [bare_exchange_seconds(len(asked), len(line.ask(asked))) for line in lines]
            ours = [timed(line.ask, asked) for line in lines]
            yield across_sizes(f"`{method}`: raw JSON", ours, "a bare socket", bare)

        bare = [timed(run_quietly, "true") for _ in daemons]
        for verb in VERBS:
            ours = [timed(tpuctl, daemon, *verb.split()) for daemon in daemons]
            yield across_sizes(f"`{f'tpuctl {verb}'.strip()}`", ours, "`true`", bare)

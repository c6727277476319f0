import contextlib
import os
import re

import pytest
from support.coral import Rig
from support.daemon import Daemon
from support.sanitizers import REPORTS


@pytest.fixture(autouse=True)
def name_sanitizer_reports(request, monkeypatch):
    """A report's file is named after the test that started the process."""
    if REPORTS:
        name = re.sub(r"\W+", "-", request.node.name, flags=re.ASCII)[:120]
        for variable in ("ASAN_OPTIONS", "TSAN_OPTIONS"):
            monkeypatch.setenv(variable, f"{os.environ[variable]}:log_path={REPORTS}/{name}")


@pytest.fixture
def make_daemon():
    """`make_daemon(*flags, env=None)` gives a Daemon that has not been started, and cleans up after it."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(contextlib.closing(Daemon(*flags, **options)))


@pytest.fixture
def simulate(make_daemon):
    """`simulate(count, *flags)` starts a daemon with simulated devices that take no time."""
    return lambda count, *flags, scale=0: make_daemon("--simulate", count, "--sim-time-scale", scale, *flags).start()


@pytest.fixture
def daemon(simulate):
    """A running daemon with the devices sim0 to sim3, all off."""
    return simulate(4)


@pytest.fixture
def coral():
    """`coral(*flags, sticks=2, start="warm")` gives a Rig: emulated sticks, and a daemon that has not been started."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(contextlib.closing(Rig(*flags, **options)))


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")


@pytest.fixture
def ready(simulate):
    """`ready(count, *flags)` is `simulate`, with the devices initialized."""

    def start(*flags, **options):
        daemon = simulate(*flags, **options)
        assert daemon.call("initialize")["success"]
        return daemon

    return start

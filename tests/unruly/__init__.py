"""Clients that misbehave, for the tests and the benchmark.

Each is a generator that takes a Daemon from `start`, comes in by its guest socket, and yields once, when it is at its
worst. It asserts what should happen to it.
"""

import contextlib
import resource

from unruly import descriptors, floods, idlers, liars

CLIENTS = {
    client.__name__: contextlib.contextmanager(client)
    for kind in (idlers, floods, descriptors, liars)
    for client in kind.CLIENTS
}


def start(daemon):
    """Starts a simulating daemon, with its devices ready and its list of events full, so that listing them costs."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    daemon.flags += ["--simulate", "64", "--sim-time-scale", "0"]
    daemon.start()
    for method in ["initialize", "shutdown"] * 4 + ["initialize"]:
        assert daemon.call(method)["success"]
    return daemon

"""Clients that hold on to what they are given."""

import contextlib
import itertools
import os
import select
from pathlib import Path

from support.iterators import Iterator, count_to
from support.rpc import RpcError

from unruly.wire import guest, guests, last_words, line, request


def send_until_slowed(connection, message):
    """Returns how many whole messages were sent."""
    sent = 0
    poll = select.poll()
    poll.register(connection.socket, select.POLLOUT)
    # On a busy machine this stops early, which only makes the client milder.
    while poll.poll(200):
        sent += connection.socket.send((message * 1000)[sent % len(message) :])
        assert sent < 10_000_000, "the daemon never stopped reading"
    return sent // len(message)


def descriptors_in_flight(connection):
    words = Path(f"/proc/self/fdinfo/{connection.socket.fileno()}").read_text().split()
    return int(words[words.index("scm_fds:") + 1])


def never_reads(daemon):
    with guest(daemon) as connection:
        sent = send_until_slowed(connection, line(request("status")))
        yield
        assert all("result" in connection.read() for _ in range(sent))


def never_reads_descriptors(daemon):
    with guest(daemon) as connection:
        [element] = Iterator(connection).init(count_to(1)).get(encoding="shared")
        sent = send_until_slowed(connection, line(request("memory.open", memory=element["memory"])))
        assert len(os.listdir(f"/proc/{daemon.process.pid}/fd")) < 100
        assert descriptors_in_flight(connection) <= 16
        yield
        for _ in range(sent):
            assert connection.read()["fds"] == 1
            os.close(connection.descriptors.pop(0))


def never_reads_its_subscription(daemon):
    with guest(daemon) as connection:
        connection.call("events.subscribe", limit=0)
        # The quick way to fall far behind.
        connection.write(line([request("events.list")] * 32))
        select.select([connection.socket], [], [])
        for method in "shutdown", "initialize":
            daemon.call(method, devices=["sim1"])
        missed = daemon.call("events.list", limit=1)["events"][0]["sequence"]
        yield
        assert len(connection.read()) == 32
        daemon.call("shutdown", devices=["sim1"])
        daemon.call("initialize", devices=["sim1"])
        assert connection.notification()["sequence"] > missed


def drips_bytes(daemon):
    message = line(request("status"))
    with guests(daemon, 200) as connections:
        for byte, connection in itertools.product(message[:-2], connections):
            connection.write(bytes([byte]))
        yield
        for connection in connections:
            connection.write(message[-2:])
            assert "result" in connection.read()


def opens_every_connection(daemon):
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(RpcError, ConnectionError):
            while True:
                stack.enter_context(guest(daemon)).call("status")
        assert "max-connections" in last_words(stack.enter_context(guest(daemon)))
        yield


CLIENTS = [never_reads, never_reads_descriptors, never_reads_its_subscription, drips_bytes, opens_every_connection]

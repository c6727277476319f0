"""Clients that send as fast as they can. They read too, so nothing but fairness holds them back."""

import contextlib
import random
import selectors
import socket

from support.rpc import PATIENCE
from support.sanitizers import SANITIZED

from unruly.wire import guest, guests, line, request

# A daemon that was built with a sanitizer is about this much slower.
EASING = 10 if SANITIZED else 1
MANY = 500 // EASING
STATUS = line(request("status"))
# Just under the size from which a message is parsed off the event loop.
SMALL = 32 * 1024 - 200
LARGE = 4 * 1024 * 1024 - 200


class Stream:
    """Sends its bytes and half-closes. Of the replies it keeps only the start, and a count."""

    def __init__(self, connection, data):
        self.socket = connection.socket
        self.socket.setblocking(False)
        self.unsent = memoryview(data)
        self.start = b""
        self.lines = 0

    def send(self, selector):
        self.unsent = self.unsent[self.socket.send(self.unsent) :]
        if not self.unsent:
            self.socket.shutdown(socket.SHUT_WR)
            selector.modify(self.socket, selectors.EVENT_READ, self)

    def receive(self, selector):
        data = self.socket.recv(1 << 18)
        self.start += data[: 400 - len(self.start)]
        self.lines += data.count(b"\n")
        if not data:
            selector.unregister(self.socket)


def flood(daemon, message, count, answer, connections=1, replies=1):
    """Each connection sends `count` messages. Each gets `replies` lines, if that is known, and `answer` is in them."""
    with guests(daemon, connections) as crowd, selectors.DefaultSelector() as selector:
        data = message * count
        streams = [Stream(connection, data) for connection in crowd]
        for stream in streams:
            selector.register(stream.socket, selectors.EVENT_READ | selectors.EVENT_WRITE, stream)

        def pump():
            ready = selector.select(PATIENCE)
            assert ready, "the daemon has stopped answering"
            for key, events in ready:
                if events & selectors.EVENT_WRITE:
                    key.data.send(selector)
                if events & selectors.EVENT_READ:
                    key.data.receive(selector)

        while any(stream.unsent for stream in streams):
            pump()
        yield
        while selector.get_map():
            pump()
    for stream in streams:
        assert answer.encode() in stream.start and (replies is None or stream.lines == count * replies), stream.start


def release(size):
    """A call of this many bytes that is all tiny values, which cost the most to parse."""
    return line(request("memory.release", leases=[""] * (size // 3)))


def floods_requests(daemon):
    return flood(daemon, STATUS, 50_000 // EASING, "version")


def floods_requests_from_many(daemon):
    return flood(daemon, STATUS, 200, "version", MANY)


def floods_notifications(daemon):
    return flood(daemon, line({"jsonrpc": "2.0", "method": "devices.list"}), 2000 // EASING, "", replies=0)


def floods_batches(daemon):
    return flood(daemon, line([request("events.list")] * 256), 1, "sequence")


def floods_garbage(daemon):
    return flood(daemon, b"nonsense\n" * 5000 + random.Random(0).randbytes(1 << 20), 1, "-32700", replies=None)


def floods_costly_calls(daemon):
    return flood(daemon, release(SMALL), 100 // EASING, "released")


def floods_costly_calls_from_many(daemon):
    return flood(daemon, release(SMALL), 1, "released", MANY)


def floods_large_messages(daemon):
    return flood(daemon, release(LARGE // EASING), 1, "at most", 2)


def floods_connections(daemon):
    for count in range(2000 // EASING):
        with guest(daemon) as connection, contextlib.suppress(ConnectionError):
            connection.write(STATUS[: count % (len(STATUS) + 1)])
    yield


CLIENTS = [
    floods_requests,
    floods_requests_from_many,
    floods_notifications,
    floods_batches,
    floods_garbage,
    floods_costly_calls,
    floods_costly_calls_from_many,
    floods_large_messages,
    floods_connections,
]

"""Clients that pass too many descriptors, or the wrong kind."""

import contextlib
import os
import socket
import struct

from support.iterators import Iterator, stage
from support.rpc import refused

from unruly.wire import guest, guests, last_words, line, request

STATUS = line(request("status"))


def passes_thousands(daemon):
    with open(os.devnull) as file:
        for _ in range(40):
            with guest(daemon) as connection:
                socket.send_fds(connection.socket, [STATUS], [file.fileno()] * 253)
                assert "descriptors" in last_words(connection)
    yield


def parks_thousands(daemon):
    """They come with messages that never end."""
    with open(os.devnull) as file, contextlib.ExitStack() as stack:
        for _ in range(200):
            connection = stack.enter_context(guest(daemon))
            socket.send_fds(connection.socket, [STATUS + b"{"], [file.fileno()] * 16)
            if "error" in (reply := connection.read()):
                break
        assert "that this user passed are still open" in reply["error"]["message"]
        yield


def passes_the_wrong_kind(daemon):
    with contextlib.ExitStack() as stack:
        connection = stack.enter_context(guest(daemon))
        iterator = Iterator(connection)
        # A read from the pipe or the socket would never return, and /dev/zero never ends.
        kinds = [*os.pipe(), os.open(daemon.folder, os.O_RDONLY), os.open("/dev/zero", os.O_RDONLY), os.eventfd(0)]
        kinds += [end.detach() for end in socket.socketpair()]
        for fd in kinds:
            stack.callback(os.close, fd)
        for fd in [*kinds, connection.socket.fileno()]:
            with refused("INVALID_ARGUMENT", "regular file"):
                connection.call("model.load", fds=[fd])
            with refused("INVALID_ARGUMENT", "regular file"):
                params = {"iterator": iterator.handle, "dataset": [stage("npy")], "max_buffer_size": 1}
                connection.call("iterator.init", fds=[fd], **params)
            with refused("INVALID_ARGUMENT", "memfd"):
                connection.call("memory.attach", fds=[fd])
        iterator.delete()
        yield


@contextlib.contextmanager
def lingering_socket(listener):
    """Whoever closes it last waits for an hour, since `listener` never reads what it has been sent."""
    with socket.socket() as lingering:
        lingering.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
        lingering.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
        lingering.connect(listener.getsockname())
        lingering.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                lingering.send(bytes(1 << 16))
        yield lingering.fileno()


@contextlib.contextmanager
def deaf_listener():
    with socket.socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        yield listener


def passes_lingering_sockets(daemon):
    """Each is passed ahead of the bytes that make the daemon drop it, so that the daemon's close is the last."""
    with deaf_listener() as listener, guests(daemon, 3) as (unclaimed, claimed, unread):

        def pass_one(connection):
            with lingering_socket(listener) as fd:
                socket.send_fds(connection.socket, [b"{"], [fd])

        pass_one(unclaimed)
        unclaimed.write(STATUS[1:])
        assert "result" in unclaimed.read()

        pass_one(claimed)
        claimed.write(line(request("model.load") | {"fds": 1})[1:])
        assert "regular file" in claimed.read()["error"]["message"]

        # So far behind with its reading that the daemon will not come to the descriptor before the connection closes.
        unread.write(line([request("events.list")] * 32))
        unread.socket.recv(1)
        pass_one(unread)
        unread.close()
        yield


CLIENTS = [passes_thousands, parks_thousands, passes_the_wrong_kind, passes_lingering_sockets]

"""The least that a program can do to call tpud, so that what is timed is tpud's."""

import contextlib
import json
import os
import socket

from bench.row import timed
from support.programs import TPUCTL


def request(method, **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


class Line:
    """A socket that sends requests which are ready, and leaves the replies unparsed."""

    def __init__(self, connected):
        self.socket = connected
        self.socket.settimeout(None)
        self._buffer = memoryview(bytearray(32 << 20))

    def read(self):
        """Valid until the next read. Empty once the other end has closed."""
        size = self.socket.recv_into(self._buffer)
        while size and self._buffer[size - 1] != ord("\n"):
            size += self.socket.recv_into(self._buffer[size:])
        assert b'"error"' not in bytes(self._buffer[:40]), bytes(self._buffer[:size])
        return self._buffer[:size]

    def ask(self, line):
        self.socket.sendall(line)
        return self.read()


def bare_exchange_seconds(sent, received):
    """To send a line of so many bytes to a process that only answers with another."""
    near, far = socket.socketpair()
    with near, far:
        if (child := os.fork()) == 0:
            near.close()
            server, reply = Line(far), b"\n".rjust(received)
            with contextlib.suppress(ConnectionError):
                while server.read():
                    far.sendall(reply)
            os._exit(0)
        seconds = timed(Line(near).ask, b"\n".rjust(sent))
    os.waitpid(child, 0)
    return seconds


def run_quietly(*command, env=os.environ):
    silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
    child = os.posix_spawnp(command[0], list(map(str, command)), env, file_actions=silence)
    assert os.waitpid(child, 0)[1] == 0, command


def tpuctl(daemon, *words):
    run_quietly(TPUCTL, *words, env=daemon.env)

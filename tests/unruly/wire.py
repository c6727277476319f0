"""What the clients have in common."""

import contextlib
import json

from support.rpc import Connection


def line(message):
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def guest(daemon):
    return Connection(daemon.guest_socket)


@contextlib.contextmanager
def guests(daemon, count):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(guest(daemon)) for _ in range(count)]


def last_words(connection):
    """The message of the one error that the daemon sends before it hangs up."""
    [reply] = iter(connection.read, None)
    assert reply["error"]["data"]["status"] == "RESOURCE_EXHAUSTED"
    return reply["error"]["message"]

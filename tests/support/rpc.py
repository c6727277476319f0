"""A JSON-RPC client that shares nothing with the product's."""

import contextlib
import json
import socket

# Only a bound on how long a broken test may hang. Nothing waits this long when all is well.
PATIENCE = 60


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]
        self.message = error["message"]
        self.status = error["data"]["status"]
        self.reason = error["data"].get("reason")
        self.hint = error["data"].get("hint")


class Connection:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(PATIENCE)
        self.descriptors = []
        self._unread = bytearray()
        self._calls = 0
        self._replies = {}
        self._notifications = []

    def call(self, method, /, fds=(), **params):
        return self.result(self.send(method, fds=fds, **params))

    def send(self, method, /, fds=(), **params):
        """Starts a call, and returns its id for `result`."""
        self._calls += 1
        request = {"jsonrpc": "2.0", "id": self._calls, "method": method, "params": params}
        line = json.dumps(request | ({"fds": len(fds)} if fds else {})).encode() + b"\n"
        if rest := line[socket.send_fds(self.socket, [line], fds) if fds else 0 :]:
            self.socket.sendall(rest)
        return self._calls

    def result(self, call):
        while call not in self._replies:
            self._sort(self.read())
        reply = self._replies.pop(call)
        if "error" in reply:
            raise RpcError(reply["error"])
        return reply["result"]

    def answered(self, call):
        """Whether the call's reply came before that of a `status` sent now."""
        self.call("status")
        return call in self._replies

    def notification(self):
        while not self._notifications:
            self._sort(self.read())
        return self._notifications.pop(0)["params"]

    def write(self, data):
        self.socket.sendall(data.encode() if isinstance(data, str) else data)

    def read(self):
        """The next line, parsed, or None once the daemon has closed the connection."""
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            try:
                data, descriptors, _, _ = socket.recv_fds(self.socket, 1 << 16, 16)
            except ConnectionResetError:
                return None
            if not data:
                return None
            self._unread += data
            self.descriptors += descriptors
        line = self._unread[:end]
        del self._unread[: end + 1]
        return json.loads(line)

    def _sort(self, message):
        if message is None:
            raise ConnectionError("the daemon closed the connection")
        if "method" in message:
            self._notifications.append(message)
        elif message["id"] is None:
            raise RpcError(message["error"])
        else:
            self._replies[message["id"]] = message

    def close(self):
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


@contextlib.contextmanager
def refused(status, words=""):
    """Expects the daemon to answer with an error, which goes into the list that this gives."""
    errors = []
    try:
        yield errors
    except RpcError as error:
        assert error.status == status and words in error.message, f"{error.status}: {error.message}"
        errors.append(error)
    assert errors, f"expected {status}, but the call succeeded"

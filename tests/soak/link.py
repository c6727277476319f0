"""A connection that counts its requests, and moves tensors in every form."""

import base64
import json
import math
import os
import struct

from support.inference import sealed_memfd
from support.rpc import Connection, RpcError

ENCODINGS = ("values", "base64", "shared")
FORMATS = {"uint8": "B", "int32": "i", "int64": "q"}


def pack(dtype, values):
    return struct.pack(f"<{len(values)}{FORMATS[dtype]}", *values)


def request(method, /, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params}


class Link(Connection):
    def __init__(self, path, count_requests):
        super().__init__(path)
        # A busy machine can stretch any wait. The conductor finds unanswered calls when everyone should be resting.
        self.socket.settimeout(None)
        self._count_requests = count_requests
        self._pools = {}

    def send(self, method, /, fds=(), **params):
        self._count_requests(1)
        return super().send(method, fds=fds, **params)

    def fails(self, name, call):
        """The call must end with this reason or status. Any other error is raised, for the chaos to explain."""
        try:
            result = self.result(call)
        except RpcError as error:
            if name not in (error.reason, error.status):
                raise
        else:
            raise AssertionError(f"expected {name}, and got {str(result)[:200]}")

    def post(self, message):
        """Sends a notification or a batch as it is."""
        self._count_requests(len(message) if isinstance(message, list) else 1)
        self.write(json.dumps(message))

    def notifications_so_far(self):
        return [message["params"] for message in self._notifications]

    def attach(self, data):
        with sealed_memfd(data) as memory:
            return self.call("memory.attach", fds=[memory.fileno()])["memory"]

    def tensor(self, shape, data, encoding):
        """Of `uint8`. The memory of a shared one stays attached until it expires."""
        spec = {"dtype": "uint8", "shape": shape}
        if encoding == "shared":
            return spec | {"memory": self.attach(data)}
        return spec | {encoding: list(data) if encoding == "values" else base64.b64encode(data).decode()}

    def fetch(self, tensor):
        """A result's bytes. Its lease is released."""
        if "base64" in tensor:
            return base64.b64decode(tensor["base64"])
        if "values" in tensor:
            return pack(tensor["dtype"], tensor["values"])
        if tensor["memory"] not in self._pools:
            self.call("memory.open", memory=tensor["memory"])
            self._pools[tensor["memory"]] = self.descriptors.pop()
        size = math.prod(tensor["shape"]) * struct.calcsize(FORMATS[tensor["dtype"]])
        data = os.pread(self._pools[tensor["memory"]], size, tensor["offset"])
        self.post(request("memory.release", leases=[tensor["lease"]]))
        return data

    def close(self):
        while self._pools:
            os.close(self._pools.popitem()[1])
        super().close()

"""Runs models over a Connection, and knows what the simulator answers."""

import base64
import fcntl
import hashlib
import mmap
import os
import random


def sha256(data):
    return hashlib.sha256(data).digest()


def simulated_outputs(model_file, inputs, sizes):
    """The function that docs/simulator.md gives."""
    pattern = sha256(sha256(model_file) + b"".join(map(sha256, inputs)))
    return [((pattern[i % 32 :] + pattern[: i % 32]) * (size // 32 + 1))[:size] for i, size in enumerate(sizes)]


def sealed_memfd(data, seals=fcntl.F_SEAL_SHRINK):
    fd = os.memfd_create("test", os.MFD_ALLOW_SEALING)
    os.write(fd, data)
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, seals)
    return open(fd, "r+b", buffering=0)


def map_pool(connection, tensor):
    """The whole of the memory that a `shared` result lies in."""
    connection.call("memory.open", memory=tensor["memory"])
    with open(connection.descriptors.pop(), "rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


class Loaded:
    """A model from support.models, loaded through a connection."""

    def __init__(self, connection, model):
        self.connection = connection
        self.model = model
        self.file = model.tflite()
        with sealed_memfd(self.file) as copy:
            self.description = connection.call("model.load", fds=[copy.fileno()], name=model.name)
        self.handle = self.description["model"]

    def inputs(self, seed=0):
        generator = random.Random(seed)
        return [generator.randbytes(tensor.size) for tensor in self.model.inputs]

    def encoded(self, seed=0):
        return [
            {"dtype": tensor.dtype, "shape": tensor.shape, "base64": base64.b64encode(data).decode()}
            for tensor, data in zip(self.model.inputs, self.inputs(seed), strict=True)
        ]

    def expected(self, seed=0):
        return simulated_outputs(self.file, self.inputs(seed), [tensor.size for tensor in self.model.outputs])

    def start(self, seed=0, **params):
        params = {"model": self.handle, "inputs": self.encoded(seed), "encoding": "base64"} | params
        return self.connection.send("model.run", **params), seed

    def finish(self, started):
        """Returns the result, once it has proved to be the simulator's answer to this very request."""
        call, seed = started
        result = self.connection.result(call)
        assert [base64.b64decode(output["base64"]) for output in result["outputs"]] == self.expected(seed)
        return result

    def run(self, seed=0, **params):
        return self.finish(self.start(seed, **params))

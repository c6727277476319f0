"""Clients whose data is not what they said, or does not stay."""

import os
import tempfile

import pytest
from support.inference import Loaded, sealed_memfd
from support.iterators import Iterator, count_to, stage
from support.models import Model
from support.rpc import RpcError, refused

from unruly.wire import guest

# The count of elements, or of their bytes, wraps round in 64 bits, in some of these to nothing or to very little.
OVERFLOWING = [[2**32, 2**32], [2**61], [2**61 + 1], [2**63 - 1, 2], [2**63], [2**64 + 1], [2**8] * 8, [-2, -2]]


def shrinks_its_memory(daemon):
    with guest(daemon) as connection:
        model = Loaded(connection, Model())
        [tensor], [data] = model.encoded(), model.inputs()
        with sealed_memfd(data, seals=0) as loose, refused("INVALID_ARGUMENT", "F_SEAL_SHRINK"):
            connection.call("memory.attach", fds=[loose.fileno()])
        with sealed_memfd(data) as memfd:
            memory = connection.call("memory.attach", fds=[memfd.fileno()])["memory"]
            inputs = [{"dtype": tensor["dtype"], "shape": tensor["shape"], "memory": memory}]
            runs = [model.start(inputs=inputs) for _ in range(50)]
            with pytest.raises(PermissionError):
                os.ftruncate(memfd.fileno(), 0)
        connection.call("memory.detach", memory=memory)
        for run in runs:
            model.finish(run)
        yield


def drops_its_memory(daemon):
    """The daemon's is the last reference, so the daemon has to free every page."""
    with guest(daemon) as connection:
        with sealed_memfd(b"") as memfd:
            os.posix_fallocate(memfd.fileno(), 0, 128 << 20)
            memory = connection.call("memory.attach", fds=[memfd.fileno()])["memory"]
        yield
        assert connection.call("memory.detach", memory=memory)["success"]


def shrinks_its_dataset(daemon):
    with guest(daemon) as connection, tempfile.TemporaryFile(dir=daemon.folder) as file:
        file.truncate(1 << 30)
        iterator = Iterator(connection, types=["uint8"], shapes=[[64]])
        iterator.init([stage("records", dtype="uint8", shape=[64])], 256, file).get()
        file.truncate(0)
        with refused("FAILED_PRECONDITION", "the file has shrunk"):
            iterator.drain(max_elements=256)
        yield
        iterator.delete()


def overflows_shapes(daemon):
    with guest(daemon) as connection, sealed_memfd(bytes(64)) as file:
        model = Loaded(connection, Model())
        memory = connection.call("memory.attach", fds=[file.fileno()])["memory"]
        iterator = Iterator(connection).init(count_to(1))
        init = {"iterator": iterator.handle, "max_buffer_size": 1}
        member = {"device": "sim0", "group_size": 2, "group_key": 1, "instance_key": 1}

        def calls(shape):
            spec = {"dtype": "int64", "shape": shape}
            yield "iterator.create", {"devices": ["sim0"], "output_types": ["int64"], "output_shapes": [shape]}
            yield "iterator.get_next_from_shard", iterator.params(0, output_shapes=[shape])
            yield "iterator.init", init | {"dataset": [stage("records", **spec)], "fds": [file.fileno()]}
            yield "collective.bcast_recv", member | spec
            for form in {"values": []}, {"values": [1]}, {"base64": ""}, {"memory": memory}:
                yield "model.run", {"model": model.handle, "inputs": [spec | form]}
                yield "iterator.init", init | {"dataset": [stage("tensor_slices", tensors=[spec | form])]}
                yield "collective.bcast_send", member | {"input": spec | form}

        for shape in OVERFLOWING:
            for method, params in calls(shape):
                with pytest.raises(RpcError, match="shape|dimension|elements") as error:
                    connection.call(method, **params)
                assert error.value.status in ("INVALID_ARGUMENT", "RESOURCE_EXHAUSTED"), error.value.message

        batches = [stage("batch", batch_size=2**32, drop_remainder=True)] * 2
        with pytest.raises(RpcError, match="batch"):
            iterator.init(count_to(1, stage("repeat"), *batches))
        assert iterator.values(max_elements=2**63 - 1) == [0]
        iterator.delete()
        connection.call("memory.detach", memory=memory)
        yield


CLIENTS = [shrinks_its_memory, drops_its_memory, shrinks_its_dataset, overflows_shapes]

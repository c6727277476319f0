"""Drives the iterator methods."""

from pathlib import Path

from support.rpc import RpcError


def stage(op, **keys):
    return {"op": op, **keys}


def count_to(stop, *stages):
    return [stage("range", stop=stop), *stages]


def pool(threads):
    return stage("private_thread_pool", num_threads=threads)


def threads_called(daemon, name):
    """Not counting those that have been joined, which the kernel may list for a moment more."""
    exiting, names = 4, []
    for task in Path(f"/proc/{daemon.process.pid}/task").iterdir():
        try:
            called, _, facts = (task / "stat").read_text().partition("(")[2].rpartition(")")
        except (FileNotFoundError, ProcessLookupError):
            continue
        if not int(facts.split()[6]) & exiting:
            names.append(called)
    return names.count(name)


class Iterator:
    """By default of int64 scalars, over the first simulated devices."""

    def __init__(self, connection, shards=1, types=("int64",), shapes=((),), devices=None):
        self.connection = connection
        devices = [f"sim{i}" for i in range(shards)] if devices is None else devices
        made = connection.call("iterator.create", devices=devices, output_types=types, output_shapes=shapes)
        self.handle = made["iterator"]
        self.incarnation = 0

    def init(self, dataset, buffer=4, file=None):
        fds = [file.fileno()] if file else []
        params = {"iterator": self.handle, "dataset": dataset, "max_buffer_size": buffer}
        self.incarnation = self.connection.call("iterator.init", fds=fds, **params)["incarnation_id"]
        return self

    def params(self, shard, **more):
        return {"iterator": self.handle, "shard_num": shard, "incarnation_id": self.incarnation} | more

    def start(self, shard, on=None, **more):
        """Returns once the daemon has the call."""
        on = on or self.connection
        call = on.send("iterator.get_next_from_shard", **self.params(shard, **more))
        on.call("status")
        return call

    def get(self, shard=0, **more):
        return self.connection.call("iterator.get_next_from_shard", **self.params(shard, **more))["components"]

    def values(self, shard=0, **more):
        return self.get(shard, **more)[0]["values"]

    def drain(self, shard=0, **more):
        """The first component's values, from each call until the end."""
        calls = []
        try:
            while True:
                calls.append(self.values(shard, **more))
        except RpcError as error:
            if error.status != "OUT_OF_RANGE":
                raise
        return calls

    def listing(self):
        everything = self.connection.call("iterator.list")["iterators"]
        return next(each for each in everything if each["iterator"] == self.handle)

    def delete(self):
        return self.connection.call("iterator.delete", iterator=self.handle)

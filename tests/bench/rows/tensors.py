"""Runs, iterators and broadcasts through each interface, with tensors of 4 KiB, 300 KiB and 2.8 MiB.

The devices take no time, and what the simulator spends on making up a result is left out.
"""

import base64
import json
import math
import pickle
import random
import re
import statistics
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy
from bench.callers import Line, bare_exchange_seconds, request, run_quietly, tpuctl
from bench.row import HELPERS, across_sizes, timed
from bench.rows.delegate import program
from bench.rows.inference import load
from support.daemon import Daemon
from support.delegate import operator_of
from support.inference import Loaded, sealed_memfd
from support.iterators import Iterator, stage
from support.models import Model, Tensor

SHAPES = (1, 32, 32, 4), (1, 320, 320, 3), (1, 960, 1024, 3)
ENCODINGS = "values", "base64", "shared"
DEVICE_TIME = re.compile(rb'"device_us":(\d+)')
LEASE = re.compile(rb'"lease":("[^"]+")')
RELEASE = b'{"jsonrpc":"2.0","method":"memory.release","params":{"leases":[%s]}}\n'


class RawCaller:
    """Asks the same again and again, and gives back each shared result with the next request."""

    def __init__(self, daemon, method, **params):
        self._line = Line(daemon.connect().socket)
        self.request = request(method, **params)
        self._release = b""
        self.received = 0

    def send(self):
        self._line.socket.sendall(self._release + self.request if self._release else self.request)

    def receive(self):
        """Returns the device's seconds."""
        reply = self._line.read()
        self.received = len(reply)
        lease, device = LEASE.search(reply[:300]), DEVICE_TIME.search(reply[-100:])
        self._release = RELEASE % lease[1] if lease else b""
        return int(device[1]) / 1e6 if device else 0.0


def raw_seconds(*callers):
    """For one call by each of them, and for the same bytes through a bare socket."""

    def call():
        for caller in callers:
            caller.send()
        return sum(caller.receive() for caller in callers)

    return timed(call), sum(bare_exchange_seconds(len(each.request), each.received) for each in callers)


def encode(daemon, shape, data, encoding):
    tensor = {"dtype": "uint8", "shape": shape}
    if encoding == "shared":
        with sealed_memfd(data) as memory:
            return tensor | daemon.connect().call("memory.attach", fds=[memory.fileno()]) | {"offset": 0}
    return tensor | {encoding: list(data) if encoding == "values" else base64.b64encode(data).decode()}


def busy_seconds(daemon):
    return sum(device["busy_seconds"] for device in daemon.devices().values())


def run_times(daemon, shape, data):
    """The output is a mask, with a byte for each pixel."""
    model = Model("segmenter", [Tensor(shape)], [Tensor((1, shape[1] * shape[2]))])
    loaded = Loaded(daemon.connect(), model)
    for encoding in ENCODINGS:
        inputs = [encode(daemon, shape, data, encoding)]
        caller = RawCaller(daemon, "model.run", model=loaded.handle, inputs=inputs, encoding=encoding)
        yield f"raw JSON, `{encoding}`", *raw_seconds(caller)

    bare = bare_exchange_seconds(len(data), model.outputs[0].size)
    runs = load(daemon, model, seconds=0.25)
    yield "`lib/client`", statistics.median(run.took - run.on_device for run in runs), bare

    (daemon.folder / "operator").write_bytes(pickle.dumps(operator_of(model)))
    with program(daemon) as (_, invoke):
        rounds = [(busy_seconds(daemon), float(invoke(8)), busy_seconds(daemon)) for _ in range(15)]
    yield "libedgetpu", statistics.median(each - (after - before) / 8 for before, each, after in rounds), bare

    numpy.save(daemon.folder / "frame.npy", numpy.frombuffer(data, "uint8").reshape(shape))
    words = "run", model.write(daemon.folder), daemon.folder / "frame.npy", "--output", daemon.folder / "results"
    on_device = statistics.median(run.on_device for run in runs)
    yield "`tpuctl run`, .npy to .npy", timed(tpuctl, daemon, *words) - on_device, bare + timed(run_quietly, "true")


def iterator_times(daemon, shape, data):
    (daemon.folder / "records").write_bytes(data * 8)
    iterator = Iterator(daemon.connect(), 1, ["uint8"], [shape])

    def start(passes=-1):
        with open(daemon.folder / "records", "rb") as file:
            iterator.init([stage("records", dtype="uint8", shape=shape), stage("repeat", count=passes)], 4, file)

    start()
    for encoding in ENCODINGS:
        caller = RawCaller(daemon, "iterator.get_next_from_shard", **iterator.params(0, encoding=encoding))
        yield f"raw JSON, `{encoding}`", *raw_seconds(caller)

    bare = bare_exchange_seconds(1, len(data))
    params = json.dumps(iterator.params(0, encoding="base64"))
    yield (
        "`tpuctl call`, `base64`",
        timed(tpuctl, daemon, "call", "iterator.get_next_from_shard", params),
        bare + timed(run_quietly, "true"),
    )

    passes = min(1000, (64 << 20) // len(data))

    def read_all():
        start(passes)
        command = [HELPERS / "shard_reader", "shard", iterator.handle, str(iterator.incarnation), "0", "1"]
        subprocess.run(command, env=daemon.env, check=True, stdout=subprocess.DEVNULL)

    yield "`lib/client`, four calls in flight", timed(read_all) / (8 * passes), bare
    iterator.delete()


def broadcast_times(daemon, shape, data):
    """From one member to one other. The sender is answered with the tensor too."""
    group = {"group_size": 2, "group_key": len(data), "instance_key": 1}
    for encoding in ENCODINGS:
        tensor, both = encode(daemon, shape, data, encoding), group | {"encoding": encoding}
        sender = RawCaller(daemon, "collective.bcast_send", device="sim0", input=tensor, **both)
        receiver = RawCaller(daemon, "collective.bcast_recv", device="sim1", dtype="uint8", shape=shape, **both)
        yield f"raw JSON, `{encoding}`", *raw_seconds(receiver, sender)

    bare = bare_exchange_seconds(len(data), 1)
    commands = [[HELPERS / "broadcast_member", *map(str, (rank, 2, len(data), 200))] for rank in range(2)]
    with subprocess.Popen(commands[1], env=daemon.env):
        yield "`lib/client`", float(subprocess.check_output(commands[0], env=daemon.env)) / 1e6, bare

    both = group | {"encoding": "base64"}
    params = both | {"device": "sim0", "input": encode(daemon, shape, data, "base64")}
    (daemon.folder / "send.json").write_text(json.dumps(params))
    receiver = RawCaller(daemon, "collective.bcast_recv", device="sim1", dtype="uint8", shape=shape, **both)

    def send():
        with ThreadPoolExecutor(1) as thread:
            receiver.send()
            thread.submit(receiver.receive)
            tpuctl(daemon, "call", "collective.bcast_send", f"@{daemon.folder}/send.json")

    yield "`tpuctl call`, `base64`", timed(send), bare + timed(run_quietly, "true")


FEATURES = {"Run (simulated)": run_times, "Iterator's element": iterator_times, "Broadcast": broadcast_times}


def measure():
    for feature, times_of in FEATURES.items():
        figures = defaultdict(list)
        for shape in SHAPES:
            # The largest, as `values`, is past the default limit.
            with Daemon("--simulate", 2, "--sim-time-scale", 0, "--max-message-bytes", 16 << 20) as daemon:
                daemon.call("initialize")
                for interface, *pair in times_of(daemon, shape, random.Random(0).randbytes(math.prod(shape))):
                    figures[interface].append(pair)
        for interface, pairs in figures.items():
            ours, bare = zip(*pairs, strict=True)
            limit = "`true` and a bare socket" if "tpuctl" in interface else "a bare socket"
            yield across_sizes(f"{feature}: {interface}", ours, limit, bare)

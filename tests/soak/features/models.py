"""Inference, in every form."""

import base64
import mmap

from soak.samples import Runner
from support.inference import sealed_memfd
from support.rpc import RpcError


def inline_runs(client):
    runner = Runner(client, client.connect(), client.random.choice([*client.world.small, client.world.pair]))
    for _ in range(8):
        form = client.random.choice(["values", "base64"])
        runner.run(client.random.randint(1, 16), form, encoding=client.pick_encoding())
    runner.unload()


def pinned_runs(client):
    runner, device = Runner(client, client.connect()), client.pick_device()
    for _ in range(4):
        runner.run(8, devices=[device])


def large_runs(client):
    link, sample = client.connect(), client.world.large
    handle = link.call("model.load", base64=base64.b64encode(sample.file).decode())["model"]
    runner = Runner(client, link, sample)
    assert runner.handle == handle
    runner.run(2, client.random.choice(["base64", "shared"]), encoding=client.pick_encoding())


def abandoned_runs(client):
    """Some time out, and the client hangs up on the rest."""
    runner = Runner(client, client.connect())
    for _ in range(4):
        try:
            runner.run(timeout_seconds=client.random.uniform(1e-6, 1e-3), encoding="shared")
        except RpcError as error:
            if error.status != "DEADLINE_EXCEEDED":
                raise
    for _ in range(8):
        runner.link.send("model.run", **runner.params(runner.fresh_inputs(), encoding=client.pick_encoding()))


class Ring:
    """Frames in one attached memory, each with a run in flight."""

    FRAMES = 16

    def __init__(self, runner):
        self.runner = runner
        (self.spec,) = runner.sample.model.inputs
        with sealed_memfd(bytes(self.FRAMES * self.spec.size)) as file:
            self.memory = runner.link.call("memory.attach", fds=[file.fileno()])["memory"]
            self.bytes = mmap.mmap(file.fileno(), 0)

    def turn(self):
        link, frames = self.runner.link, [self.runner.fresh_inputs() for _ in range(self.FRAMES)]
        self.bytes[:] = b"".join(frame for (frame,) in frames)
        place = {"dtype": "uint8", "shape": self.spec.shape, "memory": self.memory}
        params = {"model": self.runner.handle, "encoding": "shared", "timeout_seconds": 0}
        offsets = range(0, len(self.bytes), self.spec.size)
        calls = [link.send("model.run", inputs=[place | {"offset": offset}], **params) for offset in offsets]
        for call, inputs in zip(calls, frames, strict=True):
            try:
                self.runner.check(link.result(call), inputs)
            except RpcError as error:
                if error.reason != "model_hangs":
                    raise
                self.runner.client.excuse(error)


def shared_runs(client):
    ring = Ring(Runner(client, client.connect()))
    for _ in range(4):
        ring.turn()
    assert ring.runner.link.call("memory.detach", memory=ring.memory)["success"]


def camera(client, number):
    """Keeps one connection for the daemon's whole life, so that whatever piles up behind a connection shows."""
    ring = Ring(Runner(client, client.connect(), client.world.cameras[number]))
    while True:
        ring.turn()
        client.count("camera")
        client.sit_out_pause()

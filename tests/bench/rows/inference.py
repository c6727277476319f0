"""Running models on the simulator, with a Coral's published timings."""

import contextlib
import statistics
import subprocess
import time
from collections import namedtuple

from bench.row import HELPERS, Row
from support.daemon import Daemon
from support.inference import Loaded
from support.models import Model, Tensor, noise

Run = namedtuple("Run", "ended took on_device")


def mobilenet_sized(name):
    """As many bytes of input, instructions, parameters and output as MobileNet v1."""

    def lengthen(main):
        main[5][0][0] = noise(name, 225_824)

    return Model(name, [Tensor((1, 224, 224, 3))], [Tensor((1, 1001))], parameter_bytes=4_000_000, edit=lengthen)


A, B = mobilenet_sized("a"), mobilenet_sized("b")


@contextlib.contextmanager
def devices(count):
    with Daemon("--simulate", count, "--clock", "max") as daemon:
        daemon.call("initialize")
        yield daemon


def load(daemon, *models, seconds=3):
    """Every run of one process for each model."""
    with contextlib.ExitStack() as stack:
        options = {"env": daemon.env, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        paths = {each.name: each.write(daemon.folder) for each in models}
        commands = [[HELPERS / "run_load", paths[each.name], str(seconds)] for each in models]
        clients = [stack.enter_context(subprocess.Popen(command, **options)) for command in commands]
        assert all(client.stdout.readline() == "ready\n" for client in clients)
        for client in clients:
            client.stdin.close()
        return [Run(*map(float, line.split())) for client in clients for line in client.stdout]


def rate(runs):
    return len(runs) / (max(run.ended for run in runs) - min(run.ended - run.took for run in runs))


def arrival_order_rate(daemon):
    """The devices' own rate when two models strictly take turns: the time between requests is left out."""
    models = [Loaded(daemon.connect(), each) for each in (A, B)]
    timings = [each.run()["timing"] for _ in range(20) for each in models][2:]
    return 1e6 / statistics.mean(each["upload_us"] + each["device_us"] for each in timings)


def recovery_seconds(daemon):
    model = Loaded(daemon.connect(), A)
    model.run()
    daemon.inject("sim0", "hang")
    model.connection.call("events.subscribe", limit=0)
    started = model.start()
    assert model.connection.notification()["reason"] == "stalled"
    noticed = time.perf_counter()
    model.finish(started)
    return time.perf_counter() - noticed


def measure():
    with devices(1) as daemon:
        alone = load(daemon, A)
        ours, own = statistics.median(run.took for run in alone), statistics.median(run.on_device for run in alone)
        yield Row(
            "One client, 150 KB input (simulated)",
            f"{ours * 1e3:.3f} ms",
            f"the device {own * 1e3:.3f} ms",
            f"{ours / own:.3f}x",
            "at most 1.05x",
            ours / own <= 1.05,
        )

        shared = load(daemon, A, A)
        one, own = rate(shared), 1 / statistics.mean(run.on_device for run in shared)
        yield Row(
            "Two clients (simulated)",
            f"{one:.0f}/s",
            f"the device {own:.0f}/s",
            f"{one / own:.1%}",
            "97%",
            one / own >= 0.97,
        )

        mixed, in_turn = load(daemon, A, B), arrival_order_rate(daemon)
        ours, longest = rate(mixed), max(run.took for run in mixed)
        yield Row(
            "Two 4 MB models on one device (simulated)",
            f"{ours:.0f}/s, longest wait {longest * 1e3:.0f} ms",
            f"arrival order {in_turn:.0f}/s",
            f"{ours / in_turn:.2f}x",
            "3x, 100 ms",
            ours / in_turn >= 3 and longest <= 0.1,
        )

        seconds = recovery_seconds(daemon)
        yield Row(
            "From a hang's deadline to the next result (simulated)",
            f"{seconds * 1e3:.0f} ms",
            target="under 1 s",
            met=seconds < 1,
        )

    with devices(4) as daemon:
        four = rate(load(daemon, *[A] * 8))
        yield Row(
            "Four devices, eight clients (simulated)",
            f"{four:.0f}/s",
            f"one device {one:.0f}/s",
            f"{four / one:.2f}x",
            "3.8x",
            four / one >= 3.8,
        )

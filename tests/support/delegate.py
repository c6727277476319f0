"""Programs that use libedgetpu, and what they have to survive."""

import contextlib
import dataclasses
import os
import pickle
import signal
import subprocess
from pathlib import Path

from support.daemon import wait_until
from support.emulated_outputs import emulated_outputs
from support.models import Model, Tensor, noise
from support.programs import TPUCTL
from support.rpc import PATIENCE
from support.sanitizers import LIBEDGETPU_PYTHON

INVOKER = Path(__file__).with_name("invoker.py")

# Their tensors are alike, so that only the bytes tell one's result from another's.
CAMERAS = [Model(name, [Tensor((1, 32, 32, 3))], [Tensor((1, 2000))]) for name in ("door", "drive", "garden")]


def operator_of(model):
    """The first arguments of support.interpreter.Interpreter."""
    inputs, outputs = ([dataclasses.asdict(each) for each in tensors] for tensors in (model.inputs, model.outputs))
    return model.custom_options(), inputs, outputs


def write_job(rig, model, tensorflow=False):
    """The file for invoker.py."""
    path = model.write(rig.folder)
    rig.emulator.add_model(path)
    frames = [noise(f"{model.name} {i}", model.inputs[0].size) for i in range(3)]
    cases = [(frame, emulated_outputs(model, frame)) for frame in frames]
    job = path.with_suffix(".job")
    job.write_bytes(pickle.dumps((str(path) if tensorflow else operator_of(model), cases), protocol=4))
    return job


class Invoker:
    """A running invoker.py. As a context manager it fails unless every invoke gave the right result."""

    def __init__(self, command, log, env=None):
        self._log = log
        with open(log, "wb") as file:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": file}
            self._process = subprocess.Popen(command, env=os.environ | (env or {}), text=True, **pipes)

    def log(self):
        assert self._process.poll() in (None, 0), self._log.read_text()
        return self._log.read_text()

    def make_progress(self):
        """Returns after a round of invokes that began after this call."""
        self._process.stdin.write("more\n")
        self._process.stdin.flush()
        assert self._process.stdout.readline() == "more\n", self._log.read_text()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        with self._process:
            try:
                if failure is None:
                    self._process.communicate(timeout=PATIENCE)
                    self.log()
            finally:
                self._process.kill()


@contextlib.contextmanager
def outage(invokers, sign):
    """The block causes it. This returns once every program has said that it is waiting, with `sign`."""
    before = [len(each.log()) for each in invokers]
    yield
    for each, seen in zip(invokers, before, strict=True):
        wait_until(lambda each=each, seen=seen: sign in each.log()[seen:], f"a program to say {sign!r}")


def share_through_outages(rig, tensorflow_python=None, env=None):
    """Three programs with a model each share the stick of `rig`, which mixes its inputs."""
    start = [TPUCTL, "--socket", rig.socket, "exec", "--", tensorflow_python or LIBEDGETPU_PYTHON, "-B", INVOKER]
    with contextlib.ExitStack() as stack:
        jobs = [write_job(rig, model, bool(tensorflow_python)) for model in CAMERAS]
        invokers = [stack.enter_context(Invoker([*start, job], job.with_suffix(".log"), env)) for job in jobs]

        def all_make_progress():
            for each in invokers:
                each.make_progress()

        all_make_progress()
        with outage(invokers, "tpu0 is missing"):
            rig.stick.unplug()
        rig.stick.replug()
        all_make_progress()

        for how in (signal.SIGKILL, signal.SIGTERM):
            with outage(invokers, "tpud is not running"):
                rig.stop(how)
            rig.start()
            all_make_progress()

        faults = rig.devices()["tpu0"]["faults"]
        rig.stick.hang()
        wait_until(lambda: rig.devices()["tpu0"]["faults"] > faults, "the hang to be noticed")
        all_make_progress()

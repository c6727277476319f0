"""libedgetpu loaded into the test's own process, under a stand-in for the interpreter."""

import contextlib
import os

from support.daemon import wait_until
from support.delegate import operator_of
from support.inference import simulated_outputs
from support.interpreter import Interpreter, load_delegate, open_library
from support.models import Model, Tensor, noise
from support.programs import LIBEDGETPU
from support.rpc import PATIENCE

SMALL = Model("small")
# Its tensors go through shared memory.
LARGE = Model("large", [Tensor((1, 32, 32, 3))], [Tensor((1, 2000))])
MANY = Model(
    "many",
    [Tensor((1, 5, 5, 3)), Tensor((1, 7), "int8"), Tensor((1, 2000))],
    [Tensor((1, 3, 5, 2), "int16", tiles=(2, 2)), Tensor((1, 1500)), Tensor((1, 4), "int8")],
)


class Program:
    """This process, as a user of the library."""

    def __init__(self, monkeypatch, cleanup):
        self.library = open_library(LIBEDGETPU)
        self._monkeypatch, self._cleanup = monkeypatch, cleanup

    def set(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(f"TPUD_{name.upper()}", str(value))

    def use(self, daemon):
        self.set(socket=daemon.socket, start_timeout=PATIENCE, invoke_timeout=PATIENCE)
        self.set(allow_simulated=int("--simulate" in daemon.flags))
        return daemon

    def delegate(self, **options):
        address = load_delegate(self.library, **options)
        self._cleanup.callback(self.library.tflite_plugin_destroy_delegate, address)
        return address

    def blank(self, model, **options):
        return self._cleanup.enter_context(contextlib.closing(Interpreter(*operator_of(model), **options)))

    def load(self, model, delegate=None, **options):
        delegate = delegate or self.delegate()
        return self.blank(model, **options).apply(delegate).allocate()


def inputs_of(model, seed=0):
    return [noise(f"{seed} {i}", tensor.size) for i, tensor in enumerate(model.inputs)]


def simulated(model, inputs):
    sizes = [layer.tensor.size for layer in model.output_layers()]
    return simulated_outputs(model.custom_options(), inputs, sizes)


def check(interpreter, model, seed=0):
    inputs = inputs_of(model, seed)
    assert interpreter.invoke(*inputs) == simulated(model, inputs)


def inferences(daemon):
    return [device["inferences"] for device in daemon.devices().values()]


def await_text(text):
    """It reads the file behind `capfd`, whose own readouterr() loses what is written while it runs."""
    wait_until(lambda: text.encode() in os.pread(2, 1 << 16, 0), f"the library to say {text!r}")


@contextlib.contextmanager
def forked(work):
    """A child does `work` during the block, and has to succeed."""
    if (child := os.fork()) == 0:
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    yield
    assert os.waitpid(child, 0)[1] == 0

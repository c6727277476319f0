"""Small models, and the steps by which a RemoteHost runs them on an emulated stick."""

import pytest
from support import models
from support.models import CACHING, EXECUTION_ONLY, STAND_ALONE, Model, Tensor, noise
from support.usb_host import UsbError

CHIP_ID = 0x1A000
EVENT = bytes(12) + b"\x04" + bytes(3)
INSTRUCTIONS, INPUT, PARAMETERS = range(3)
# How long to wait for a transfer that must never end.
BRIEFLY = 20


def add_link_field(executable):
    executable[5][0][1] = [{0: {0: models.i16(models.INPUT)}, 1: models.i32(64)}]


SHAPES = {"inputs": [Tensor((1, 64))], "outputs": [Tensor((1, 3000))]}
PLAIN = Model("plain", **SHAPES, token=1)
PARTNER = Model("partner", **SHAPES, token=1)
RIVAL = Model("rival", **SHAPES, token=2)
ALONE = Model("alone", **SHAPES, cached=False)
SCRATCH = Model("scratch", **SHAPES, scratch_bytes=512)
LINKED = Model("linked", **SHAPES, edit=add_link_field)
MODELS = (PLAIN, PARTNER, RIVAL, ALONE, SCRATCH, LINKED)


def fails_with(error):
    return pytest.raises(UsbError, match=f"^{error}$")


def chunk(model, role, number=0):
    return noise(f"{model!r} {role} {number}", 256)


def parameters(model):
    return noise(repr(model), model.parameter_bytes)


def cache(host, model):
    host.send(INSTRUCTIONS, chunk(model, CACHING))
    host.send(PARAMETERS, parameters(model))
    assert host.bulk_in(0x82, 16) == EVENT


def feed(host, model, data=bytes(64)):
    host.send(INSTRUCTIONS, chunk(model, EXECUTION_ONLY if model.cached else STAND_ALONE))
    if not model.cached:
        host.send(PARAMETERS, parameters(model))
    host.send(INPUT, data)


def infer(host, model, data=bytes(64)):
    feed(host, model, data)
    output = host.bulk_in(0x81, 4096)
    assert host.bulk_in(0x82, 16) == EVENT
    return output

"""The emulator judges the driver, so here it is judged itself: by stock tools, and by hosts that misbehave."""

import contextlib

import pytest
from support.emulator import Emulator
from support.host_scripts import (
    MODELS,
)
from support.programs import EMULATOR
from support.usb_host import RemoteHost


@pytest.fixture(scope="module")
def model_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return [model.write(folder) for model in MODELS]


@pytest.fixture
def emulator(model_files):
    with Emulator(EMULATOR, start="warm", models=model_files) as emulator:
        yield emulator


@pytest.fixture
def new_host(emulator):
    with contextlib.ExitStack() as stack:

        def start():
            host = RemoteHost(emulator.env)
            stack.callback(host.kill)
            return host

        yield start


@pytest.fixture
def host(new_host):
    host = new_host()
    host.open()
    return host


@pytest.fixture
def started(host):
    host.start()
    return host

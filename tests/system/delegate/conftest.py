"""libedgetpu under a stand-in for the interpreter. tests/interop has it under the real ones."""

import contextlib

import pytest
from support.in_process import Program


@pytest.fixture
def program(monkeypatch):
    with contextlib.ExitStack() as cleanup:
        yield Program(monkeypatch, cleanup)

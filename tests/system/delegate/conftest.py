"""libedgetpu under a stand-in for the interpreter. tests/interop has it under the real ones."""

import contextlib
import os
import sys

import pytest
from support.in_process import Program
from support.sanitizers import LIBEDGETPU_PYTHON


@pytest.fixture
def program(monkeypatch):
    if not os.path.samefile(sys.executable, LIBEDGETPU_PYTHON):
        pytest.skip(f"only {LIBEDGETPU_PYTHON} can load a library that was built with sanitizers")
    with contextlib.ExitStack() as cleanup:
        yield Program(monkeypatch, cleanup)

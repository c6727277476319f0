import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session", params=os.environ.get("TENSORFLOW_VERSIONS", "").split() or ["default"])
def tensorflow_python(request):
    """The path of a python that has TensorFlow."""
    version = [] if request.param == "default" else [request.param]
    installer = Path(__file__).with_name("install-tensorflow")
    return subprocess.run([installer, *version], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

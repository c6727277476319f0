"""Other people's programs that rows compare with, where they are installed."""

import os
from pathlib import Path

QUIET_TENSORFLOW = {"TF_CPP_MIN_LOG_LEVEL": "3", "NO_GCE_CHECK": "true"}
# With these glibc keeps the pages that a program frees, which can suit TensorFlow better.
KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 32), "MALLOC_TOP_PAD_": str(64 << 20)}


def tensorflow_python():
    """Of the newest version that tests/interop/install-tensorflow has installed, or None."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folders = [stamp.parent for stamp in cache.glob("tpud/tensorflow-*/installed")]
    newest = max(folders, key=lambda each: [int(part) for part in each.name.split("-")[1].split(".")], default=None)
    return newest and newest / "bin/python"

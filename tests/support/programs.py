"""Where the built programs and the optional reference material are."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TPUD_BUILD_DIR", SOURCE / "build")).resolve()
SHARED = SOURCE.parent / "shared"

TPUD = BUILD / "tpud"
TPUCTL = BUILD / "tpuctl"
EMULATOR = BUILD / "tests/emulator/coral-emulator"
LIBEDGETPU = BUILD / "lib/delegate/libedgetpu.so.1.0"

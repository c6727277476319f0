"""Usage: on_emulator.py EMULATOR MODELS_FOLDER PROGRAM [ARGUMENT...]. Fails if the program does, or breaks a rule."""

import subprocess
import sys
from pathlib import Path

from support.emulator import FIRMWARE_SHA256, Emulator

program, folder, *command = sys.argv[1:]
models = [Path(folder, f"{name}_edgetpu.tflite") for name in ("classifier", "other_classifier")]
with Emulator(Path(program).resolve(), models=models, trace=False) as emulator:
    settings = {
        "CORAL_EMULATOR_CONTROL": str(emulator.control_socket),
        "FIRMWARE": str(emulator.firmware),
        "FIRMWARE_SHA256": FIRMWARE_SHA256,
    }
    subprocess.run(command, env=emulator.env | settings, check=True)

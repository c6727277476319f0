"""A daemon on emulated Coral sticks."""

import base64
import contextlib
import os

from support.daemon import Daemon
from support.emulator import FIRMWARE_SHA256, Emulator
from support.programs import EMULATOR

# Asks for the cases that take too long for every run of the suite.
EXHAUSTIVE = os.environ.get("TPUD_EXHAUSTIVE") == "1"


class Rig(Daemon):
    """A Daemon that has not been started, and its `emulator`. `options` are the Emulator's.

    With `firmware=False` the daemon accepts the emulator's image, but is not told where it is.
    """

    def __init__(self, *flags, firmware=True, **options):
        self._cleanup = contextlib.ExitStack()
        self.emulator = self._cleanup.enter_context(Emulator(EMULATOR, **options))
        self.stick = self.emulator.stick
        where = ["--firmware", self.emulator.firmware] if firmware else []
        super().__init__("--firmware-sha256", FIRMWARE_SHA256, *where, *flags, env=self.emulator.settings)

    def close(self):
        with self._cleanup:
            super().close()

    def initialize(self, *devices):
        """Starts the daemon if need be, and fails unless the devices become ready."""
        if not self.process:
            self.start()
        result = self.call("initialize", **({"devices": devices} if devices else {}))
        assert result["success"], result
        return self

    def failure_of(self, method):
        """The error of the first device, in a call that must not succeed."""
        result = self.call(method)
        assert not result["success"], result
        return result["devices"][0]["error"]

    def concerns(self, name="tpu0"):
        return {concern["reason"]: concern for concern in self.devices()[name]["health_reasons"]}

    def stand_in_flags(self):
        """What tpuctl has to be told when the daemon is stopped."""
        return ["--state-dir", self.state_dir, "--firmware-sha256", FIRMWARE_SHA256]

    def doctor(self, code):
        """The findings by reason, after checking the exit code."""
        report = self.tpuctl_json("doctor", *self.stand_in_flags(), code=code)
        return {finding["reason"]: finding for finding in report["findings"]}

    def load(self, path):
        """The result of `model.load`, for a model that the sticks then know too."""
        self.emulator.add_model(path)
        with path.open("rb") as file:
            return self.call("model.load", fds=[file.fileno()])

    def run(self, model, inputs):
        """Takes and returns each tensor's bytes."""
        tensors = [
            {"dtype": spec["dtype"], "shape": spec["shape"], "base64": base64.b64encode(data).decode()}
            for spec, data in zip(model["inputs"], inputs, strict=True)
        ]
        result = self.call("model.run", model=model["model"], inputs=tensors, encoding="base64")
        return [base64.b64decode(output["base64"]) for output in result["outputs"]]

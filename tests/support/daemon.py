"""Runs the real tpud and tpuctl in a folder of their own."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from support.programs import TPUCTL, TPUD
from support.rpc import PATIENCE, Connection

# Keyword arguments for subprocess.run: a user who may open a test daemon's socket, and is no administrator.
ORDINARY_USER = {"user": 65534, "group": 65534, "extra_groups": [os.getegid()]}


def wait_until(condition, what="the condition"):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return value


class Daemon:
    """`flags` are tpud's, and `env` is added to the environment of both programs.

    As a context manager it starts the daemon, and afterwards fails unless it stops cleanly.
    """

    def __init__(self, *flags, env=None):
        # Short, since a socket's path has 107 bytes at most, and open to the other users that some tests become.
        self.folder = Path(tempfile.mkdtemp(prefix="tpud-"))
        self.folder.chmod(0o755)
        self.socket = self.folder / "tpud.sock"
        self.guest_socket = self.folder / "guest/tpud.sock"
        self.state_dir = self.folder / "state"
        self.config = self.folder / "tpud.toml"
        self.config.write_text('socket-group = ""\n')
        self.flags = list(map(str, flags))
        self.env = os.environ | {"TPUD_SOCKET": str(self.socket)} | (env or {})
        self.process = None
        self._connections = []

    @property
    def command(self):
        paths = ["--config", self.config, "--state-dir", self.state_dir, "--guest-socket", self.guest_socket]
        return [TPUD, *paths, *self.flags]

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(self.command, env=self.env, stdin=subprocess.DEVNULL, stderr=log)
        wait_until(self._answers, "the daemon to start")
        return self

    def _answers(self):
        assert self.process.poll() is None, f"tpud exited with status {self.process.returncode}:\n{self.log()}"
        try:
            return self.call("status")
        except (FileNotFoundError, ConnectionError):
            return False

    def stop(self, how=signal.SIGTERM):
        """Returns its exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.process = None

    def restart(self, how=signal.SIGTERM):
        assert self.stop(how) in (0, -signal.SIGKILL), self.log()
        return self.start()

    def log(self):
        return (self.folder / "log").read_text()

    def connect(self, path=None):
        """A connection that is closed with this object, if not before."""
        self._connections.append(Connection(path or self.socket))
        return self._connections[-1]

    def call(self, method, /, **params):
        """On a connection of its own."""
        with Connection(self.socket) as connection:
            return connection.call(method, **params)

    def devices(self):
        return {device["name"]: device for device in self.call("devices.list")["devices"]}

    def states(self):
        return {name: device["state"] for name, device in self.devices().items()}

    def events(self, **wanted):
        return [event for event in self.call("events.list")["events"] if wanted.items() <= event.items()]

    def wait_for(self, name, **wanted):
        """Returns the device once it has the given fields: `wait_for("sim0", state="ready")`."""

        def matching():
            device = self.devices().get(name, {})
            return wanted.items() <= device.items() and device

        return wait_until(matching, f"{name} to have {wanted}")

    def inject(self, device, fault, **more):
        return self.call("sim.inject", device=device, fault=fault, **more)

    def tpuctl(self, *words, **options):
        """`options` go to subprocess.run. Another user runs a copy, since the build may be out of their reach."""
        program = shutil.copy(TPUCTL, self.folder) if "user" in options else TPUCTL
        options = {"env": self.env, "capture_output": True, "text": True, "timeout": PATIENCE} | options
        return subprocess.run([program, *map(str, words)], **options)

    def tpuctl_json(self, *words, code=0, **options):
        done = self.tpuctl("--json", *words, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout)

    def close(self):
        try:
            for connection in self._connections:
                connection.close()
            if self.process:
                status = self.stop()
                assert status == 0, f"tpud exited with status {status}:\n{self.log()[-4000:]}"
                assert "unhandled on the event loop" not in self.log(), self.log()[-4000:]
        finally:
            shutil.rmtree(self.folder)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

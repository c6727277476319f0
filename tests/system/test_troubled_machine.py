"""A full disk, a read-only state folder and a lack of descriptors are survived, reported, and then forgotten."""

import contextlib
import itertools
import os
import resource
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from support.daemon import Daemon, wait_until
from support.emulated_outputs import emulated_outputs
from support.inference import Loaded
from support.models import Model
from support.rpc import Connection, refused
from support.sanitizers import SANITIZERS
from unruly.wire import guest, last_words, line, request


class DaemonOnSmallDisk(Daemon):
    """Its state folder is a small file system, in a mount namespace that outlasts its restarts."""

    def __init__(self):
        super().__init__("--simulate", 2, "--sim-time-scale", 0)
        self.state_dir.mkdir()
        script = 'mount -t tmpfs -o size=256k none "$0" && echo mounted && exec cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, self.state_dir]
        self.keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.inside = ["nsenter", f"--target={self.keeper.pid}", "--user", "--mount", "--preserve-credentials"]
        self.mounted = bool(self.keeper.stdout.readline()) and self.shell("true") == 0

    @property
    def command(self):
        return [*self.inside, *super().command]

    def shell(self, script):
        return subprocess.run([*self.inside, "sh", "-c", script, self.state_dir]).returncode

    def close(self):
        with self.keeper:
            super().close()


@pytest.fixture
def on_small_disk():
    with contextlib.closing(DaemonOnSmallDisk()) as daemon:
        if not daemon.mounted:
            pytest.skip("this user cannot mount a file system in a namespace")
        yield daemon.start()


@pytest.mark.parametrize(
    ("spoil", "mend", "words"),
    [
        ('! cat /dev/zero > "$0/filler"', 'rm "$0/filler"', "No space left on device"),
        ('mount -o remount,bind,ro "$0"', 'mount -o remount,bind,rw "$0"', "Read-only file system"),
    ],
    ids=["full", "read_only"],
)
def test_a_disk_that_takes_no_writes_costs_only_the_saving(on_small_disk, spoil, mend, words):
    daemon = on_small_disk
    assert "warning" not in daemon.call("initialize", devices=["sim0"])
    assert daemon.shell(spoil) == 0
    result = daemon.call("devices.set", clock="low")
    assert result["success"] and "will not outlast a restart" in result["warning"] and words in result["warning"]

    # It stops and starts all the same, with what was saved before.
    daemon.restart().wait_for("sim0", state="ready", clock="high")
    Loaded(daemon.connect(), Model()).run()
    assert words in daemon.call("initialize")["warning"]
    assert words in daemon.tpuctl("status").stdout

    assert daemon.shell(mend) == 0
    wait_until(lambda: not daemon.call("status")["warnings"])
    daemon.restart(signal.SIGKILL).wait_for("sim1", state="ready")


@contextlib.contextmanager
def starved(daemon, limit=None):
    """Leaves the daemon no descriptor to open. Gives an administrator's connection that was made before."""
    if "undefined" in SANITIZERS:
        pytest.skip("UndefinedBehaviorSanitizer needs a pipe to check a vptr, and without one calls it invalid")
    pid = daemon.process.pid
    connection = daemon.connect()
    wait_until(lambda: connection.call("status")["clients"] == 1)
    # Once this has answered, the state file is closed.
    connection.call("devices.set", clock="high")
    if limit is None:
        taken = set(map(int, os.listdir(f"/proc/{pid}/fd")))
        limit = next(fd for fd in itertools.count() if fd not in taken)
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, usual[1]))
    try:
        yield connection
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)


def test_without_descriptors_clients_are_told_and_an_administrator_gets_in(ready):
    daemon = ready(2)
    with starved(daemon) as connection:
        for _ in range(10):
            with guest(daemon) as latecomer:
                assert "run out of descriptors" in last_words(latecomer)

        # As socat does it.
        with Connection(daemon.socket) as administrator:
            administrator.write(line(request("shutdown", devices=["sim0"])))
            administrator.socket.shutdown(socket.SHUT_WR)
            result = administrator.read()["result"]
        assert result["success"] and "Too many open files" in result["warning"]

        with open(os.devnull) as file, refused("RESOURCE_EXHAUSTED", "were lost: the daemon has run out"):
            connection.call("model.load", fds=[file.fileno()] * 16)

    Loaded(daemon.connect(daemon.guest_socket), Model()).run()
    wait_until(lambda: not daemon.call("status")["warnings"])
    assert daemon.restart(signal.SIGKILL).states()["sim0"] == "off"


def test_a_client_that_cannot_even_be_refused_waits_and_the_loop_does_not_spin(daemon):
    def asleep():
        return Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()[0] == "S"

    with starved(daemon, limit=3) as connection:
        waiting = daemon.connect()
        call = waiting.send("status")
        for _ in range(2):
            assert connection.call("status")["clients"] == 1
        wait_until(asleep, "the event loop to sleep")
    assert waiting.result(call)["clients"] == 2


def test_without_descriptors_an_open_stick_works_on_and_another_starts_later(coral, tmp_path):
    rig = coral(sticks=2, mix_inputs=True, trace=False).initialize("tpu0")
    model = Model()
    loaded = rig.load(model.write(tmp_path))
    inputs = [bytes(tensor.size) for tensor in model.inputs]
    assert rig.run(loaded, inputs) == emulated_outputs(model, *inputs)
    with starved(rig, limit=8) as connection:
        [device] = connection.call("initialize", devices=["tpu1"])["devices"]
        assert device["error"]["reason"] == "no_descriptors"
        assert connection.call("devices.list")["devices"][0]["state"] == "ready"
    rig.wait_for("tpu1", state="ready")
    assert rig.run(loaded, inputs) == emulated_outputs(model, *inputs)
    assert not rig.events(state="missing") and rig.devices()["tpu0"]["faults"] == 0

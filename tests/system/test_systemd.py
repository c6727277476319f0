"""The units, and the daemon's side of socket activation. tests/vm runs them under a real systemd."""

import os
import re
import shutil
import socket
import subprocess

import pytest
from support.programs import BUILD, SOURCE, TPUD
from support.rpc import PATIENCE, refused
from support.sanitizers import sanitizer_settings


@pytest.fixture
def units(tmp_path):
    """The units, pointing at the program that was built."""
    for unit in (SOURCE / "systemd").glob("*.socket"):
        shutil.copy(unit, tmp_path)
    service = (BUILD / "systemd/tpud.service").read_text()
    (tmp_path / "tpud.service").write_text(re.sub(r"(?m)^ExecStart=.*", f'ExecStart="{TPUD}"', service))
    return tmp_path


def analyze(*words):
    done = subprocess.run(["systemd-analyze", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_units_verify(units):
    analyze("verify", "--recursive-errors=no", *units.iterdir())


def test_the_service_scores_one_and_a_half_or_better(units):
    report = analyze("security", "--offline=true", units / "tpud.service")
    assert float(re.search(r"exposure level for tpud.service: ([\d.]+)", report)[1]) <= 1.5


def test_passed_sockets_readiness_and_the_watchdog(make_daemon):
    daemon = make_daemon("--simulate", 1)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(daemon.folder / "notify"))
        manager.settimeout(PATIENCE)
        settings = [f"--setenv=NOTIFY_SOCKET={daemon.folder}/notify", "--setenv=WATCHDOG_USEC=20000"]
        settings += [f"--setenv={name}" for name in sanitizer_settings()]
        sockets = ["-l", daemon.socket, "-l", daemon.guest_socket, "--fdname=tpud.socket:guest"]
        daemon.process = subprocess.Popen(
            ["systemd-socket-activate", *settings, *sockets, *daemon.command], stderr=subprocess.DEVNULL
        )
        assert daemon.tpuctl("wait", "--state", "off").returncode == 0
        assert [manager.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]

    with refused("PERMISSION_DENIED"):
        daemon.connect(daemon.guest_socket).call("shutdown")
    assert daemon.call("shutdown")["success"]
    assert daemon.stop() == 0
    assert daemon.socket.exists(), "the socket is systemd's to remove"


def test_installing_again_keeps_an_edited_configuration(tmp_path):
    def install():
        command = ["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet"]
        subprocess.run(command, env=os.environ | {"DESTDIR": str(tmp_path)}, check=True)

    install()
    installed = {path.name: path for path in tmp_path.rglob("*") if path.is_file()}
    assert {"tpud", "tpuctl", "tpud.service", "tpud.socket", "tpud-guest.socket", "tpud.conf"} <= set(installed)
    subprocess.run([TPUD, "--check-config", "--config", installed["tpud.toml"]], check=True)
    installed["tpud.toml"].write_text("simulate = 2\n")
    install()
    assert installed["tpud.toml"].read_text() == "simulate = 2\n"

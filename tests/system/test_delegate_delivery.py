"""How libedgetpu reaches a program: its file, `tpuctl exec`, linking, and a container."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.delegate import CAMERAS, INVOKER, Invoker, outage, write_job
from support.programs import BUILD, LIBEDGETPU, TPUCTL
from support.rpc import PATIENCE
from support.sanitizers import LIBEDGETPU_PYTHON, REPORTS, SANITIZED, sanitizer_settings

EXPORTS = {
    "tflite_plugin_create_delegate",
    "tflite_plugin_destroy_delegate",
    "edgetpu_create_delegate",
    "edgetpu_free_delegate",
    "edgetpu_free_devices",
    "edgetpu_list_devices",
    "edgetpu_verbosity",
    "edgetpu_version",
    "_ZN7edgetpu14EdgeTpuManager12GetSingletonEv",
    "_ZN7edgetpu16RegisterCustomOpEv",
    "_ZN7edgetpulsERSoNS_10DeviceTypeE",
    *(f"_ZN7edgetpu14EdgeTpuContextD{i}Ev" for i in range(3)),
}
WHICH_LIBRARY = """
import ctypes
for name in ("libedgetpu.so.1", "libedgetpu.so.1.0"):
    ctypes.CDLL(name)
print(*{line.split(None, 5)[5] for line in open("/proc/self/maps") if "libedgetpu" in line}, end="")
"""


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, timeout=PATIENCE, **options)


def test_it_exports_googles_symbols():
    defined = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", LIBEDGETPU).split()
    assert set(defined) - {"VER_1.0"} == {f"{name}@@VER_1.0" for name in EXPORTS}


@pytest.mark.skipif(SANITIZED, reason="sanitizers need the shared C++ runtime")
def test_it_needs_only_the_c_library():
    dynamic = output_of("objdump", "--private-headers", LIBEDGETPU)
    assert re.findall(r"SONAME +(\S+)", dynamic) == ["libedgetpu.so.1"]
    needed = {name for name in re.findall(r"NEEDED +(\S+)", dynamic) if not name.startswith("ld-linux")}
    assert needed - {"libm.so.6"} == {"libc.so.6"}


@pytest.mark.skipif(os.confstr("CS_GNU_LIBC_VERSION") != "glibc 2.36", reason="the promise is for Debian 12's build")
def test_it_loads_with_glibc_2_35():
    versions = re.findall(r"GLIBC_2\.(\d+)", output_of("objdump", "--private-headers", LIBEDGETPU))
    assert max(map(int, versions)) <= 35


def test_exec_finds_the_library_of_the_build_and_of_an_installation(tmp_path):
    assert output_of(TPUCTL, "exec", "--", LIBEDGETPU_PYTHON, "-c", WHICH_LIBRARY) == f"{LIBEDGETPU}\n"

    root = tmp_path / "some where"
    output_of("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    (library,), (tpuctl,) = root.rglob("libedgetpu.so.1.0"), root.rglob("bin/tpuctl")
    assert library.parent.name == "tpud"
    link = tmp_path / "link"
    link.symlink_to(tpuctl)
    assert output_of(link, "exec", "--", LIBEDGETPU_PYTHON, "-c", WHICH_LIBRARY) == f"{library}\n"

    library.unlink()
    done = subprocess.run([link, "exec", "--", "true"], capture_output=True, text=True)
    assert done.returncode == 1 and "there is no libedgetpu.so.1.0 in" in done.stderr


def test_exec_passes_on_the_words_the_socket_and_the_status(make_daemon):
    daemon = make_daemon(env={"LD_LIBRARY_PATH": "/theirs"})
    words = ["[1,2]", "[]", "", "--", "--json", "--help", "status", "++", "a b", "$HOME", "--socket=x"]
    show = "import json, os, sys; json.dump([sys.argv[1:], dict(os.environ)], sys.stdout); sys.exit(42)"
    done = daemon.tpuctl("exec", "--socket", daemon.guest_socket, "--", sys.executable, "-c", show, *words)
    assert done.returncode == 42, done.stderr
    given, env = json.loads(done.stdout)
    assert given == words
    assert (env["TPUD_SOCKET"], env["LD_LIBRARY_PATH"]) == (str(daemon.guest_socket), f"{LIBEDGETPU.parent}:/theirs")

    assert [daemon.tpuctl("exec", *rest).returncode for rest in ([], ["--"], ["true"])] == [2, 2, 2]
    missing = daemon.tpuctl("exec", "--", "./no-such-program")
    assert missing.returncode == 1 and "cannot run ./no-such-program: No such file" in missing.stderr


def test_exec_lets_a_command_leave_the_folder_of_a_relative_socket(daemon):
    inner = ["env", "--chdir=/", TPUCTL, "list"]
    assert "sim0" in output_of(TPUCTL, "--socket", daemon.socket.name, "exec", "--", *inner, cwd=daemon.socket.parent)


def test_the_cpp_interface(coral):
    rig = coral(start="warm", sticks=2).initialize()
    done = rig.tpuctl("exec", "--", BUILD / "tests/delegate/manager_user")
    version, *lines = done.stdout.splitlines()
    assert done.returncode == 0 and re.fullmatch(r"BuildLabel\(tpud .+\), RuntimeVersion\(14\)", version)
    first, second = (f"/sys/bus/usb/devices/2-{port}" for port in (1, 2))
    assert lines == [
        "verbosity: 01",
        f"Apex (USB) {first}",
        f"Apex (USB) {second}",
        *(f"{how}: {first} kind 2 ready 11" for how in ("new", "new by type")),
        *(f"{how}: {second} kind 2 ready 11" for how in ("new by path", "new with options")),
        f"open: {first} kind 2 ready 11",
        "open PCIe: none",
        *(f"{how}: {second} kind 2 ready 11" for how in ("open by path", "kept")),
    ]


def container(rig, *files):
    """A command prefix: root in a file system of its own, with /usr for an image, and no /dev, /sys or network."""
    words = ["bwrap", "--unshare-all", "--die-with-parent", "--uid", "0", "--clearenv"]
    for folder in filter(Path.exists, map(Path, ["/usr", "/lib", "/lib64"])):
        words += ["--ro-bind", folder, folder]
    for file in files:
        words += ["--ro-bind", file, f"/app/{file.name}"]
    words += ["--ro-bind", LIBEDGETPU.parent, "/opt/tpud", "--setenv", "LD_LIBRARY_PATH", "/opt/tpud"]
    words += ["--ro-bind", rig.guest_socket.parent, "/run/tpud", "--setenv", "TPUD_INVOKE_TIMEOUT", str(PATIENCE)]
    if SANITIZED:
        words += ["--proc", "/proc", *(["--bind", REPORTS, REPORTS] if REPORTS else [])]
        words += [word for setting in sanitizer_settings().items() for word in ("--setenv", *setting)]
    if not shutil.which("bwrap") or subprocess.run([*words, "/usr/bin/true"]).returncode != 0:
        pytest.skip("bubblewrap cannot make namespaces here")
    return words


def test_a_container_runs_a_model_across_a_restart_and_cannot_shut_the_device_down(coral):
    rig = coral(start="warm", mix_inputs=True, run_ms=5, trace=False).initialize()
    job = write_job(rig, CAMERAS[0])
    python = LIBEDGETPU_PYTHON if SANITIZED else Path("/usr/bin/python3")
    inside = container(rig, job, python, INVOKER, INVOKER.with_name("interpreter.py"), TPUCTL)
    assert not {"dev", "etc", "sys"} & set(output_of(*inside, "/usr/bin/ls", "/").split())
    assert output_of(*inside, "/usr/bin/id", "-u") == "0\n"

    with Invoker(
        [*inside, f"/app/{python.name}", "-B", "/app/invoker.py", f"/app/{job.name}"], rig.folder / "app.log"
    ) as app:
        app.make_progress()
        assert subprocess.run([*inside, "/app/tpuctl", "shutdown"]).returncode == 4
        assert rig.states() == {"tpu0": "ready"}
        with outage([app], "tpud is not running"):
            assert rig.stop(signal.SIGTERM) == 0
        rig.start()
        app.make_progress()

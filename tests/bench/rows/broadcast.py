"""One process sends a tensor to three, which read a byte of every page."""

import os
import shutil
import subprocess

from bench.peers import KEEP_PAGES, QUIET_TENSORFLOW, tensorflow_python
from bench.row import HELPERS, Row, shown, side_by_side
from support.daemon import ORDINARY_USER, Daemon
from support.programs import SOURCE

MEMBERS = 4
KIB, MIB = 1 << 10, 1 << 20
# By the size of the tensor.
ROUNDS = {4 * KIB: 5000, 4 * MIB: 300, 64 * MIB: 20}
TENSORFLOW_ROUNDS = {4 * KIB: 200, 4 * MIB: 20, 64 * MIB: 2}
# The peers open ports, so they run where there is only a loopback interface.
OFFLINE = ["unshare", "--map-current-user", "--keep-caps", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def through_tpud(daemon, size):
    commands = [[HELPERS / "broadcast_member", rank, MEMBERS, size, ROUNDS[size]] for rank in range(MEMBERS)]
    members = [subprocess.Popen(list(map(str, each)), env=daemon.env, stdout=subprocess.PIPE) for each in commands]
    outputs = [member.communicate()[0] for member in members]
    assert not any(member.returncode for member in members)
    return float(outputs[0])


def build_open_mpi(folder):
    """None unless Debian's libopenmpi-dev and openmpi-bin are installed."""
    if not (shutil.which("mpicc") and shutil.which("mpirun")):
        return None
    subprocess.run(["mpicc", "-O2", "-o", folder / "mpi", SOURCE / "tests/bench/open_mpi_broadcast.c"], check=True)
    return folder / "mpi"


def open_mpi(program, size):
    settings = {"plm": "isolated", "pml": "ob1", "btl": "self,vader", "oob_tcp_if_include": "lo"}
    env = os.environ | {f"OMPI_MCA_{name}": value for name, value in settings.items()} | {"HOME": str(program.parent)}
    command = [*OFFLINE, "mpirun", "--oversubscribe", "-n", MEMBERS, program, size, ROUNDS[size]]
    # Open MPI does not want to run as root.
    user = ORDINARY_USER if os.geteuid() == 0 else {}
    return float(subprocess.check_output(list(map(str, command)), env=env, cwd=program.parent, **user))


def tensorflow():
    """By size, the better of two settings of malloc. Empty if TensorFlow is not installed."""
    if not (python := tensorflow_python()):
        return {}
    work = [f"{size}:{rounds}" for size, rounds in TENSORFLOW_ROUNDS.items()]
    # Its members wait for each other without limit.
    command = [
        "timeout",
        "300",
        *OFFLINE,
        python,
        "-I",
        SOURCE / "tests/bench/tensorflow_broadcast.py",
        str(MEMBERS),
        *work,
    ]
    env = os.environ | QUIET_TENSORFLOW | {"no_grpc_proxy": "localhost"}
    runs = [map(float, subprocess.check_output(command, env=env | malloc).split()) for malloc in ({}, KEEP_PAGES)]
    return dict(zip(TENSORFLOW_ROUNDS, map(min, *runs), strict=True))


def row(size, ours, peers, rival, factor):
    """`peers` has None for one that is not installed. The target is `factor` times the speed of `rival`."""
    amount = f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB"
    return Row(
        f"Broadcast among {MEMBERS} processes, {amount}, receivers touching every page",
        shown(ours / 1e6),
        "; ".join(f"{name} {shown(time / 1e6) if time else 'is not installed'}" for name, time in peers.items()),
        "; ".join(f"{time / ours:.2f}x" for time in peers.values() if time),
        f"{factor}x {rival}",
        peers[rival] and peers[rival] / ours >= factor,
    )


def measure():
    by_tensorflow = tensorflow()
    with Daemon("--simulate", MEMBERS) as daemon:
        daemon.call("initialize")
        mpi = build_open_mpi(daemon.folder)
        for size in ROUNDS:
            ours, by_mpi = side_by_side(
                lambda size=size: through_tpud(daemon, size), lambda size=size: open_mpi(mpi, size) if mpi else 0
            )
            peers = {"Open MPI": by_mpi or None, "TensorFlow": by_tensorflow.get(size)}
            yield row(size, ours, peers, *(("Open MPI", 2) if size >= MIB else ("TensorFlow", 4)))

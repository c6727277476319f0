"""A file of records, dealt to four processes that read every byte."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from bench.peers import KEEP_PAGES, QUIET_TENSORFLOW, tensorflow_python
from bench.row import HELPERS, Row, side_by_side
from support.daemon import Daemon
from support.iterators import Iterator, pool, stage
from support.programs import SOURCE

SHARDS = 4
READER = HELPERS / "shard_reader"
FILE_BYTES = 64 << 20
PASSES = 64
# By the size of a record.
BUFFER = {1024: 512, 150_528: 16}


def tally(commands, env=None):
    """Runs the readers together. Returns their records a second, and their count and sum."""
    began = time.perf_counter()
    readers = [subprocess.Popen(list(map(str, each)), env=env, stdout=subprocess.PIPE) for each in commands]
    counts, sums = zip(*(map(int, reader.communicate()[0].split()) for reader in readers), strict=True)
    return sum(counts) / (time.perf_counter() - began), (sum(counts), sum(sums) % 2**64)


def through_tpud(daemon, file, size, passes):
    with daemon.connect() as connection:
        iterator = Iterator(connection, SHARDS, ["uint8"], [[size]])
        dataset = [stage("records", dtype="uint8", shape=[size]), stage("repeat", count=passes), pool(2)]
        iterator.init(dataset, BUFFER[size], file)
        commands = [[READER, "shard", iterator.handle, iterator.incarnation, shard, 64] for shard in range(SHARDS)]
        result = tally(commands, daemon.env)
        iterator.delete()
        return result


def bare_loop(file, size, passes):
    return tally([[READER, "file", file.name, size, passes]])


def tensorflow(file, size, batch):
    """The better of two settings of malloc, or None if tests/interop/install-tensorflow has not been run."""
    if not (python := tensorflow_python()):
        return None
    command = [python, "-I", SOURCE / "tests/bench/tensorflow_iterator.py", file.name, *map(str, (size, SHARDS, batch))]
    quiet = os.environ | QUIET_TENSORFLOW
    return max(float(subprocess.check_output(command, env=quiet | malloc)) for malloc in ({}, KEEP_PAGES))


def records_file(size, copies=1):
    file = tempfile.NamedTemporaryFile(buffering=0)  # noqa: SIM115
    content = os.urandom(FILE_BYTES // size * size)
    for _ in range(copies):
        file.write(content)
    os.fsync(file.fileno())
    return file


def rates(size, tensorflow_batch):
    with Daemon("--simulate", SHARDS) as daemon, records_file(size) as file:
        daemon.call("initialize")
        assert through_tpud(daemon, file, size, 2)[1] == bare_loop(file, size, 2)[1]
        ours, bare = side_by_side(
            lambda: through_tpud(daemon, file, size, PASSES)[0], lambda: bare_loop(file, size, PASSES)[0]
        )
        return ours, bare, tensorflow(file, size, tensorflow_batch)


def speed_rows():
    ours, bare, peer = rates(1024, 64)
    yield Row(
        "Iterator, 1 KiB, up to 64 a call and 4 calls in flight, to 4 processes that read every byte",
        f"{ours / 1e6:.2f}M/s",
        f"TensorFlow in batches of 64, one process, {peer / 1e6:.2f}M/s" if peer else "TensorFlow is not installed",
        f"{ours / peer:.2f}x" if peer else "",
        "2x",
        ours / peer >= 2 if peer else None,
    )
    ours, bare, peer = rates(150_528, 1)
    yield Row(
        "The same, 150,528 bytes",
        f"{ours / 1e3:.1f}k/s",
        f"a bare read-and-sum loop {bare / 1e3:.1f}k/s" + (f"; TensorFlow {peer / 1e3:.1f}k/s" if peer else ""),
        f"{ours / bare:.2f}x" + (f"; {ours / peer:.2f}x" if peer else ""),
        "0.8x the loop, or 2x TensorFlow",
        ours >= 0.8 * bare or bool(peer and ours >= 2 * peer),
    )


def peak_megabytes(copies):
    with Daemon("--simulate", SHARDS) as daemon, records_file(1024, copies) as file:
        through_tpud(daemon, file, 1024, 1)
        status = Path(f"/proc/{daemon.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def measure():
    yield from speed_rows()
    small, large = peak_megabytes(1), peak_megabytes(10)
    yield Row(
        "The daemon's peak memory, iterating over 640 MiB",
        f"{large:.1f} MB",
        f"over 64 MiB {small:.1f} MB",
        f"{large / small:.2f}x",
        "at most 1.2x",
        large <= 1.2 * small,
    )

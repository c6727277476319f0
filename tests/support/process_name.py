import contextlib
from pathlib import Path


@contextlib.contextmanager
def process_called(name: bytes):
    """Gives this process the name by which the daemon will know the connections that it makes meanwhile."""
    comm = Path("/proc/self/comm")
    own = comm.read_bytes().removesuffix(b"\n")
    comm.write_bytes(name)
    try:
        yield
    finally:
        comm.write_bytes(own)

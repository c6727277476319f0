"""What an idle daemon holds."""

import dataclasses
import re
import time
from pathlib import Path

from soak.link import Link
from support.inference import sealed_memfd
from support.rpc import RpcError
from support.sanitizers import SANITIZED


@dataclasses.dataclass(frozen=True)
class Footprint:
    connections: int
    # Models, iterators, groups and waiting runs.
    objects: int
    # What counts against the user's memory limit.
    charged_bytes: int
    descriptors: int
    threads: int
    shared_mappings: int
    mappings: int
    resident_kib: int

    def excess_over(self, first):
        """The fields that have grown by more than the allocator explains."""
        # It keeps arenas and stacks for later threads. A sanitizer's also holds freed memory back.
        slack = {"mappings": 32, "resident_kib": 4096}
        now = {name: value for name, value in vars(self).items() if not (SANITIZED and name in slack)}
        return {
            name: value - vars(first)[name]
            for name, value in now.items()
            if value > vars(first)[name] + slack.get(name, 0)
        }


def charged_bytes(link):
    """The refusal of a memory that could never fit says how much is in use."""
    with sealed_memfd(b"") as memory:
        memory.truncate(1 << 40)
        try:
            link.call("memory.attach", fds=[memory.fileno()])
        except RpcError as error:
            return int(re.search(r"(\d+) of the \d+ bytes for this user", error.message)[1])
    raise AssertionError("the daemon accepted a terabyte")


def have_memory_returned(daemon):
    """The daemon gives its free memory to the system a second after its last large message."""
    with Link(daemon.socket, lambda count: None) as link:
        link.write('{"jsonrpc": "2.0", "id": 1, "method": "status"' + " " * 65536 + "}")
        link.read()
    time.sleep(1.5)


def measure(daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    with Link(daemon.socket, lambda count: None) as link:
        listings = {"model.list": "models", "iterator.list": "iterators", "collective.list": "groups"}
        objects = sum(len(link.call(method)[key]) for method, key in listings.items())
        maps = (process / "maps").read_text().splitlines()
        return Footprint(
            connections=link.call("status")["clients"] - 1,
            objects=objects + link.call("metrics.read")["waiting"],
            charged_bytes=charged_bytes(link),
            descriptors=len(list((process / "fd").iterdir())),
            threads=len(list((process / "task").iterdir())),
            shared_mappings=sum("/memfd:" in line for line in maps),
            mappings=len(maps),
            resident_kib=int(re.search(r"Rss: +(\d+)", (process / "smaps_rollup").read_text())[1]),
        )

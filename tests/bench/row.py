"""A file in rows/ has a function `measure()` that yields these."""

import statistics
from dataclasses import dataclass

from support.programs import BUILD

HELPERS = BUILD / "tests/bench"


@dataclass
class Row:
    # Says so if it is simulated or emulated.
    work: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    # None where there is no target, or the peer is not installed.
    met: bool | None = None

    def __str__(self):
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        return f"| {self.work} | {self.ours} | {self.peer} | {self.ratio} | {self.target} | {verdict} |"


def side_by_side(*contenders, rounds=5):
    """The median of each function's results. They take turns, so that a slow spell hits them all."""
    results = [[contender() for contender in contenders] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]

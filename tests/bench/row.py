"""A file in rows/ has a function `measure()` that yields these."""

import statistics
import time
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

    @property
    def verdict(self):
        return {True: "met", False: "**missed**", None: ""}[self.met]


def side_by_side(*contenders, rounds=5):
    """The median of each function's results. They take turns, so that a slow spell hits them all."""
    results = [[contender() for contender in contenders] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]


def shown(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


def timed(action, *arguments, budget=0.25):
    """The median seconds of `action`, which is repeated for about so long after a first, unmeasured, time.

    It may return a float: seconds of its own that do not count.
    """
    action(*arguments)
    times, end = [], time.perf_counter() + budget
    while len(times) < 3 or time.perf_counter() < end:
        began = time.perf_counter()
        aside = action(*arguments)
        times.append(time.perf_counter() - began - (aside if isinstance(aside, float) else 0))
    return statistics.median(times)


def across_sizes(work, times, limit, limits):
    """A row with a figure for each size of input, beside those of `limit`."""
    ratios = " / ".join(f"{ours / theirs:.1f}x" for ours, theirs in zip(times, limits, strict=True))
    return Row(work, " / ".join(map(shown, times)), f"{limit} " + " / ".join(map(shown, limits)), ratios)

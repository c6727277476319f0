"""Who sits in which seat."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from soak import faults
from soak.features import administration, batches, broadcasts, debug, iterators, models, programs, status
from soak.samples import CAMERAS
from support.sanitizers import SANITIZED

# How often a visitor picks each scenario.
SCENARIOS = {
    status.lists: 4,
    status.metrics: 2,
    status.guest: 2,
    administration.lifecycle: 2,
    administration.eviction_and_events: 2,
    models.inline_runs: 6,
    models.pinned_runs: 3,
    models.large_runs: 1,
    models.abandoned_runs: 2,
    models.shared_runs: 6,
    batches.batches: 4,
    batches.notifications: 2,
    debug.debug_feed: 1,
    iterators.range_iterator: 3,
    iterators.memory_iterator: 3,
    iterators.file_iterator: 3,
    broadcasts.small_broadcasts: 4,
    broadcasts.large_broadcasts: 1,
    broadcasts.deserted_broadcast: 2,
    programs.tpuctl: 1,
}
# Python cannot load a library that needs a sanitizer's runtime.
if not SANITIZED:
    SCENARIOS[programs.libedgetpu] = 1


@dataclass(frozen=True)
class Role:
    act: Callable
    # It may be killed and evicted.
    mortal: bool = False
    team: int | None = None


def visit(client):
    (scenario,) = client.random.choices(list(SCENARIOS), list(SCENARIOS.values()))
    if client.play(scenario):
        client.count(scenario.__name__)


def playing(scenario, **arguments):
    return lambda client: client.play(functools.partial(scenario, **arguments))


def features(lab):
    return [scenario.__name__ for scenario in SCENARIOS] + ["camera"] + ["team_member"] * bool(lab.teams)


def cast(lab):
    roles = [Role(playing(models.camera, number=number)) for number in range(len(CAMERAS))]
    for team in range(lab.teams):
        acts = [playing(broadcasts.team_member, team=team, slot=slot) for slot in range(broadcasts.TEAM_SIZE)]
        roles += [Role(act, mortal=True, team=team) for act in acts]
    roles += [Role(visit, mortal=True)] * (lab.clients - len(roles))
    return roles + [Role(functools.partial(faults.torment, device=device)) for device in lab.tormented]

"""The course of a soak: one daemon that serves most of the requests, with pauses to measure it, and then restarts."""

import contextlib
import random
import signal
import time
from dataclasses import dataclass

from soak import growth, roles, samples
from soak.board import Disturbances, Tallies, shared_numbers
from soak.client import PATIENCE, PAUSE, RESTART, STALL, wait_until
from soak.crew import Crew
from soak.excuses import EXCUSABLE
from support.rpc import RpcError

CHECKED = ["inferences", "elements", "tensors"]
BLOWS = ["kills", "evictions", "SIGTERM", "SIGKILL"]


@dataclass(frozen=True)
class Plan:
    """Sizes are in requests, so that a slow machine does the same work."""

    # The first daemon serves so many stretches, and is measured after each.
    stretches: int
    stretch: int
    restarts: int
    restart_spacing: int
    fault_spacing: int
    blow_spacing: int
    # How often each feature must succeed for each stretch, which goes on until it has.
    quota: int


class World:
    """What every process knows."""

    def __init__(self, lab, plan, seed):
        self.lab, self.plan, self.seed = lab, plan, seed
        self.small = [samples.Sample(model, lab) for model in samples.SMALL]
        self.cameras = [samples.Sample(model, lab) for model in samples.CAMERAS]
        self.pair, self.large = samples.Sample(samples.PAIR, lab), samples.Sample(samples.LARGE, lab)
        self.roles = roles.cast(lab)
        self.features = roles.features(lab)
        self.faults = [fault.__name__ for fault in lab.faults]

        seats = range(len(self.roles))
        self.tallies = Tallies(["requests", *CHECKED, *BLOWS, *self.features, *self.faults, *EXCUSABLE], len(seats) + 1)
        of_each = {"eviction": seats, "teammate": range(lab.teams), "outage": lab.devices, "shutdown": lab.devices}
        subjects = [(kind, each) for kind, everything in of_each.items() for each in everything]
        self.disturbances = Disturbances([RESTART, PAUSE, STALL, *subjects])
        self.beginning = self.disturbances.moment()
        # For each seat, the number of the last pause that it has sat out.
        self.resting = shared_numbers(len(seats))

    def verdict(self, seat):
        return self.lab.daemon.folder / f"seat-{seat}.failure"

    def report(self):
        sections = {"Checked": ["requests", *CHECKED], "Succeeded": self.features, "Faults": self.faults}
        for title, names in (sections | {"Blows": BLOWS, "Explained failures": EXCUSABLE}).items():
            print(f"{title}:", ", ".join(f"{name} {self.tallies[name]}" for name in names), flush=True)


class Standstill:
    """Watches a value that should keep changing."""

    def __init__(self):
        self._value = self._since = self._requests = None

    def requests_during(self, value, requests):
        """How many there have been since it last changed, or None unless that was long ago."""
        if value != self._value:
            self._value, self._since, self._requests = value, time.monotonic(), requests
        return requests - self._requests if time.monotonic() > self._since + PATIENCE else None


class Conductor:
    def __init__(self, world, crew):
        self.world, self.crew = world, crew
        self.daemon, self.tallies, self.disturbances = world.lab.daemon, world.tallies, world.disturbances
        self.random = random.Random(world.seed)
        self.requests_by = {seat: 0 for seat, role in enumerate(world.roles) if role.mortal}

    def conduct(self):
        plan, first = self.world.plan, None
        for stretch in range(1, plan.stretches + 1):
            quotas = dict.fromkeys(self.world.features, stretch * plan.quota)
            faults = dict.fromkeys(self.world.faults, stretch - 1)
            self.stir_until({"requests": stretch * plan.stretch} | quotas | faults)
            with self.pause():
                footprint = self.settle(first)
            first = first or footprint
            print(f"after {self.tallies['requests']} requests: {footprint}", flush=True)

        once_more = {name: self.tallies[name] + 1 for name in self.world.features}
        for restart in range(plan.restarts):
            self.stir_until({"requests": self.tallies["requests"] + plan.restart_spacing})
            self.restart([signal.SIGKILL, signal.SIGTERM][restart % 2])
        self.stir_until(
            once_more | dict.fromkeys(BLOWS, 1) | {"requests": self.tallies["requests"] + plan.restart_spacing}
        )
        with self.pause():
            self.crew.close()

    def count(self, name):
        self.tallies.add(len(self.world.roles), name)

    def check(self):
        assert self.daemon.process.poll() is None, f"tpud exited with status {self.daemon.process.returncode}"
        self.crew.check()

    def stir_until(self, goals):
        """Kills and evicts clients until the tallies have reached `goals`."""
        traffic, progress, next_blow = Standstill(), Standstill(), 0
        while lacking := {name: goal - self.tallies[name] for name, goal in goals.items() if self.tallies[name] < goal}:
            requests = self.tallies["requests"]
            assert traffic.requests_during(requests, requests) is None, "the daemon has stopped answering"
            # A slow machine is given as many requests as a quick one.
            in_vain = progress.requests_during(lacking, requests) or 0
            assert in_vain < 100_000, f"these have stopped succeeding: {', '.join(lacking)}"
            self.check()
            if requests >= next_blow and (victims := self.lively()):
                self.strike(self.random.choice(victims))
                next_blow = requests + self.random.randrange(2 * self.world.plan.blow_spacing)
            time.sleep(0.02)

    def lively(self):
        """The mortals that have made a request since the last look. Killing one that is stuck would hide the cause."""
        before, self.requests_by = (
            self.requests_by,
            {seat: self.tallies.of(seat, "requests") for seat in self.requests_by},
        )
        return [seat for seat in before if self.requests_by[seat] > before[seat]]

    def strike(self, seat):
        team = self.world.roles[seat].team
        with contextlib.nullcontext() if team is None else self.disturbances.during(("teammate", team)):
            if self.random.random() < 0.6:
                self.crew.replace(seat)
                self.count("kills")
                return
            with self.disturbances.during(("eviction", seat)):
                try:
                    self.daemon.call("clients.evict", pid=self.crew.pid(seat))
                    self.count("evictions")
                except RpcError as error:
                    assert error.reason == "no_such_client", error

    def restart(self, how):
        lab = self.world.lab

        def restored():
            self.check()
            states = self.daemon.states()
            calm = [name for name in (lab.steady, *lab.tormented) if not self.disturbances.active(("outage", name))]
            return all(states[name] == "ready" for name in calm)

        with self.disturbances.during(RESTART):
            self.daemon.restart(how)
            wait_until(restored, "the adopted devices to come back")
        self.count(how.name)

    @contextlib.contextmanager
    def pause(self):
        """Within the block every call has had its answer, and every process is resting."""

        with self.disturbances.during(PAUSE):
            deadline = time.monotonic() + PATIENCE
            while busy := self.crew.busy():
                self.check()
                if time.monotonic() > deadline:
                    self.crew.blame(busy[0])
                # A member may be waiting for one that rests already.
                for team in range(self.world.lab.teams):
                    self.daemon.call("collective.release", group_key=team)
                time.sleep(0.05)
            yield

    def settle(self, first):
        """Waits until only the cameras' connections, models and memories are left, and nothing has grown."""
        assert self.daemon.call("initialize", timeout_seconds=0)["success"]
        cameras, deadline = len(self.world.cameras), time.monotonic() + 60
        while True:
            growth.have_memory_returned(self.daemon)
            now = growth.measure(self.daemon)
            excess = now.excess_over(first or now)
            if not excess and now.connections == now.objects == now.shared_mappings == cameras:
                return now
            assert time.monotonic() < deadline, f"the idle daemon holds {now}, and has grown by {excess}"


def soak(lab, plan, seed):
    """Prints what was done. A failure is an AssertionError."""
    with lab.daemon as daemon:
        assert daemon.call("initialize")["success"]
        world = World(lab, plan, seed)
        with contextlib.closing(Crew(world)) as crew:
            try:
                Conductor(world, crew).conduct()
            except AssertionError as failure:
                failure.add_note(f"The daemon's log ends:\n{daemon.log()[-3000:]}")
                raise
            finally:
                world.report()

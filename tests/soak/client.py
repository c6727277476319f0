"""One process of the soak, as its scenarios see it."""

import os
import random
import time

from soak import excuses
from soak.link import ENCODINGS, Link

RESTART, PAUSE, STALL = ("restart",), ("pause",), ("stall",)
# Only a bound on a wait for what will never come. It allows for a sanitizer and a busy machine.
PATIENCE = 180


def wait_until(condition, what):
    """As the system tests' own, but more patient, and light enough for dozens of processes."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Client:
    def __init__(self, world, seat, generation):
        self.world = world
        self.lab = world.lab
        self.seat = seat
        self.random = random.Random(f"{world.seed} {seat} {generation}")
        self._parent = os.getppid()
        self._moment = None
        self._subjects = set()
        self._links = []
        self._keys = 0

    def play(self, scenario):
        """Says whether it ran to its end. What it has not freed is left to expire."""
        self._moment = self.world.disturbances.moment()
        self._subjects = {RESTART, STALL, ("eviction", self.seat)}
        try:
            scenario(self)
            return True
        except excuses.FAILURES as failure:
            self.excuse(failure)
            return False
        finally:
            while self._links:
                self._links.pop().close()

    def excuse(self, failure, moment=None):
        """Raises it again, unless the chaos since `moment`, or else since the scenario began, explains it."""
        if not excuses.explained(failure, self._subjects, self.world.disturbances, moment or self._moment):
            raise failure
        self.count(excuses.name_of(failure))

    def exposed_to(self, *subjects):
        self._subjects.update(subjects)

    def pick_device(self):
        """One that the scenario then depends on."""
        device = self.random.choice([self.lab.steady, *self.lab.tormented])
        self.exposed_to(("outage", device), ("shutdown", device))
        return device

    def pick_encoding(self):
        return self.random.choice(ENCODINGS)

    def fresh_key(self):
        """A `group_key` that no other process uses, not even an earlier one in this seat."""
        self._keys += 1
        return -((self._keys % 512) << 22 | os.getpid())

    def connect(self, path=None):
        self._links.append(Link(path or self.lab.daemon.socket, lambda count: self.count("requests", count)))
        return self._links[-1]

    def count(self, name, count=1):
        self.world.tallies.add(self.seat, name, count)

    def active(self, subject):
        if os.getppid() != self._parent:
            raise SystemExit
        return self.world.disturbances.active(subject)

    def sit_out_pause(self):
        while self.active(PAUSE):
            self.world.resting[self.seat] = self.world.disturbances.number(PAUSE)
            time.sleep(0.1)

    def sit_out_restart(self):
        while self.active(RESTART):
            time.sleep(0.02)

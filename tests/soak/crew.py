"""The soak's processes: forked, killed, replaced, and watched for failures."""

import multiprocessing
import os
import signal
import traceback

from soak.client import PAUSE, Client


def give_up(*_):
    raise AssertionError("a call has had no answer")


class Crew:
    def __init__(self, world):
        self.world = world
        self._generations = [0] * len(world.roles)
        self._processes = [self._start(seat) for seat in range(len(world.roles))]

    def _start(self, seat):
        self._generations[seat] += 1
        process = multiprocessing.get_context("fork").Process(target=self._live, args=[seat])
        process.start()
        return process

    def _live(self, seat):
        # So many busy processes could starve a device's thread, and the daemon would rightly call that a fault.
        os.nice(5)
        # The drop-in library reports each outage there.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        signal.signal(signal.SIGUSR1, give_up)
        client = Client(self.world, seat, self._generations[seat])
        try:
            while True:
                client.sit_out_restart()
                self.world.roles[seat].act(client)
                client.sit_out_pause()
        except Exception:
            self.world.verdict(seat).write_text(traceback.format_exc())

    def pid(self, seat):
        return self._processes[seat].pid

    def replace(self, seat):
        self._end(seat)
        self._processes[seat] = self._start(seat)

    def _end(self, seat):
        process = self._processes[seat]
        process.kill()
        process.join()
        self._check(seat, -signal.SIGKILL)
        process.close()

    def _check(self, seat, exitcode):
        verdict = self.world.verdict(seat)
        if self._processes[seat].exitcode != exitcode or (exitcode and verdict.exists()):
            why = verdict.read_text() if verdict.exists() else f"exit code {self._processes[seat].exitcode}"
            raise AssertionError(f"the client in seat {seat} failed:\n{why}")

    def check(self):
        for seat in range(len(self._processes)):
            self._check(seat, None)

    def busy(self):
        """The seats that are not sitting out the present pause."""
        pause = self.world.disturbances.number(PAUSE)
        return [seat for seat, latest in enumerate(self.world.resting) if latest != pause]

    def blame(self, seat):
        """Fails the soak, with the place where the client is waiting."""
        os.kill(self.pid(seat), signal.SIGUSR1)
        self._processes[seat].join(10)
        self._check(seat, None)
        raise AssertionError(f"the client in seat {seat} is stuck in a library")

    def close(self):
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.join()

"""What the processes of a soak tell one another. Make it before the first fork.

Every cell has one writer at a time, so nothing is locked, and a process may be killed anywhere.
"""

import contextlib
import mmap


def shared_numbers(count):
    return memoryview(mmap.mmap(-1, 8 * count)).cast("Q")


class Tallies:
    """Counts by name. Each process adds to its own row."""

    def __init__(self, names, rows):
        self._columns = {name: column for column, name in enumerate(names)}
        self._cells = shared_numbers(len(self._columns) * rows)

    def add(self, row, name, count=1):
        self._cells[row * len(self._columns) + self._columns[name]] += count

    def of(self, row, name):
        return self._cells[row * len(self._columns) + self._columns[name]]

    def __getitem__(self, name):
        return sum(self._cells[self._columns[name] :: len(self._columns)])


class Disturbances:
    """Says what chaos there has been since some moment. A subject's number is odd while it is being disturbed."""

    def __init__(self, subjects):
        self._places = {subject: place for place, subject in enumerate(subjects)}
        self._numbers = shared_numbers(len(self._places))

    def begin(self, subject):
        self._numbers[self._places[subject]] |= 1

    def end(self, subject):
        self._numbers[self._places[subject]] += self.active(subject)

    @contextlib.contextmanager
    def during(self, subject):
        """A block that fails has not put things right, so the disturbance goes on."""
        self.begin(subject)
        yield
        self.end(subject)

    def number(self, subject):
        return self._numbers[self._places[subject]]

    def active(self, subject):
        return self.number(subject) % 2

    def moment(self):
        return self._numbers.tolist()

    def since(self, moment, subject):
        """With no moment, whether there has ever been any."""
        then = moment[self._places[subject]] if moment else 0
        return then % 2 == 1 or self.number(subject) != then

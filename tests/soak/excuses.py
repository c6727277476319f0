"""Which disturbance explains which failure. Any other failure ends the soak.

Resets, clock changes and a dead sensor are not here: no caller may notice them.
"""

from support.rpc import RpcError

CLOSED = "closed_connection"


class Setback(Exception):
    """A failure that is no error reply, such as `success: false`."""

    def __init__(self, reason, detail):
        super().__init__(reason, detail)
        self.reason = reason


FAILURES = (RpcError, Setback, ConnectionError, FileNotFoundError)

EXPLAINS = {
    "restart": {CLOSED, "UNAVAILABLE", "CANCELLED", "unsuccessful"}
    | {"no_daemon", "no_device", "device_not_ready", "member_left", "no_such_handle"},
    "eviction": {CLOSED, "evicted", "member_left", "no_such_handle"},
    "outage": {"no_device", "device_not_ready"},
    "shutdown": {"CANCELLED", "no_incarnation"},
    "stall": {"model_hangs"},
    "teammate": {"member_left", "mismatch"},
    "pause": {"member_left", "group_released"},
}
EXCUSABLE = sorted(set().union(*EXPLAINS.values()))


def name_of(failure):
    return CLOSED if isinstance(failure, OSError) else failure.reason or failure.status


def explained(failure, subjects, disturbances, moment):
    """A subject is a tuple that starts with a kind of disturbance. A ban outlasts its stalls, so any stall counts."""
    return any(
        name_of(failure) in EXPLAINS[subject[0]]
        and disturbances.since(None if subject[0] == "stall" else moment, subject)
        for subject in subjects
    )

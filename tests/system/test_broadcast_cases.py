"""Replays broadcasts that were recorded from TensorFlow. tpud must do the same, but for the differences stated here."""

import json
from collections import Counter

import numpy as np
import pytest
from support.broadcast import Pending
from support.programs import SHARED
from support.rpc import PATIENCE, RpcError

RECORDED = SHARED / "tensorflow/tensorflow-cases.json"
CASES = json.loads(RECORDED.read_text())["cases"] if RECORDED.exists() else []
CASES = [case for case in CASES if case["id"].startswith("bcast")]
ABSENT = [pytest.param(None, marks=pytest.mark.skip(reason="the recorded cases are not here"))]

TYPES_THAT_TENSORFLOW_LACKS = {"uint8", "int8", "int16", "bfloat16"}
HINTS = {"auto", "ring", "nccl", ""}
REFUSED = "INVALID_ARGUMENT"

# Two kinds of defect have a rule in `expectations`:
#   poisons_later_collectives: only the instance at fault fails, and the others go on as if nothing had happened.
#   unchecked_input: an unknown hint is refused.
# For the other kinds, this is what tpud answers instead, by the name of the call.
INSTEAD = {
    # Roles are checked on every use of a key, and a receiver gets exactly what was sent.
    "bcast.instance_reuse_new_sender": {"2s": "OK", "2r": "OK"},
    "bcast.instance_reuse_no_sender": {"a": REFUSED, "b": REFUSED},
    "bcast.instance_reuse_two_senders": {"a": REFUSED, "b": REFUSED},
    # A device that takes part twice fails at once.
    "bcast.same_device_twice": {"s": REFUSED, "r": REFUSED},
    "bcast.same_device_twice_then_full": {"b": REFUSED},
    # Those who wait are told when a member exits or gives up.
    "bcast_processes.receiver_exits_new_key": {"round 2, 0": "UNAVAILABLE", "round 2, 1": "UNAVAILABLE"},
    "bcast_processes.receiver_exits_reused_key": {"round 2, 0": "UNAVAILABLE"},
    "bcast_processes.timeout_stays_local": {"round 2, 0": "DEADLINE_EXCEEDED"},
}


def steps_of(case):
    """A round of several processes becomes its exits, then its calls, then a wait for each call."""
    if "processes" not in case["setup"]:
        return case["steps"]
    steps = []
    for number in sorted({step["round"] for step in case["steps"]}):
        together = [step for step in case["steps"] if step["round"] == number]
        calls = {f"round {number}, {step['process']}": step for step in together if step["op"] in ("send", "recv")}
        steps += [step for step in together if step["op"] == "exit_process"]
        for name, call in calls.items():
            usual = {"device": call["process"], "dtype": "float32", "value": [1, 2, 3], "shape": [3]}
            steps.append(usual | call | {"start_as": name, "observed": {"status": "STARTED"}})
        steps += [{"op": "await", "id": name, "observed": call["observed"]} for name, call in calls.items()]
    return steps


def instance_of(call):
    return call["group_key"], call["instance_key"]


def expectations(case, steps):
    """For each step that has an outcome, by its index: the status that tpud must give, or None if any will do."""
    calls = [step for step in steps if step["op"] in ("send", "recv")]
    named = {call["start_as"]: call for call in calls if "start_as" in call}
    attendance = Counter(map(instance_of, calls))
    defect, at_fault, expected = case.get("defect"), None, {}
    for index, step in enumerate(steps):
        call, status = named.get(step.get("id"), step), step["observed"]["status"]
        if call["op"] not in ("send", "recv") or status == "STARTED":
            continue
        if status not in ("OK", "BLOCKED"):
            at_fault = at_fault or instance_of(call)
        if call.get("start_as") in INSTEAD.get(case["id"], {}):
            status = INSTEAD[case["id"]][call["start_as"]]
        elif call.get("hint", "auto") not in HINTS:
            status = REFUSED
        elif call["dtype"] in TYPES_THAT_TENSORFLOW_LACKS and call["op"] == "send" and call["group_size"] == 1:
            status = "OK"
        elif defect == "poisons_later_collectives" and at_fault not in (None, instance_of(call)):
            status = "OK" if attendance[instance_of(call)] >= call["group_size"] else "BLOCKED"
        elif defect in ("hang", "wrong_data") and case["id"] not in INSTEAD:
            status = None
        # A caller's mistake is never reported as the daemon's.
        expected[index] = REFUSED if status == "INTERNAL" else status
    return expected


def tensor_of(send):
    array = np.array(send["value"], dtype=bool if send["dtype"] == "bool" else None)
    return {"dtype": send["dtype"], "shape": list(array.shape), "values": array.ravel().tolist()}


class Replay:
    def __init__(self, daemon, steps):
        self.daemon = daemon
        self.processes = {}
        self.started = {}
        self.sends = []
        self.times_out = any(step["observed"]["status"] == "DEADLINE_EXCEEDED" for step in steps)

    def connection_for(self, step):
        if "process" not in step:
            return self.daemon.connect()
        if step["process"] not in self.processes:
            self.processes[step["process"]] = self.daemon.connect()
        return self.processes[step["process"]]

    def start(self, call):
        params = {key: call[key] for key in ("group_size", "group_key", "instance_key")}
        timeout = call.get("timeout", 0)
        params |= {
            "device": f"sim{call['device']}",
            "communication_hint": call.get("hint", "auto"),
            # However slow this machine is, a timeout is reached exactly if it was in the recording.
            "timeout_seconds": timeout if timeout <= 0 else 0.05 if self.times_out else PATIENCE,
        }
        if call["op"] == "send":
            self.sends.append(call)
            params["input"] = tensor_of(call)
        else:
            params |= {"dtype": call["dtype"], "shape": call["shape"]}
        pending = Pending(self.connection_for(call), f"collective.bcast_{call['op']}", params)
        self.started[call.get("start_as")] = call, pending

    def status_of(self, name, patient):
        call, pending = self.started[name]
        if not patient and pending.waiting():
            return "BLOCKED"
        try:
            data = pending.data()
        except RpcError as error:
            return error.status
        latest_send = [send for send in self.sends if instance_of(send) == instance_of(call)][-1]
        assert data == tensor_of(call if call["op"] == "send" else latest_send)
        return "OK"


@pytest.mark.parametrize("case", CASES or ABSENT, ids=lambda case: case and case["id"])
def test_recorded_case(case, ready):
    daemon = ready(case["setup"].get("devices") or case["setup"]["processes"])
    steps = steps_of(case)
    expected = expectations(case, steps)
    assert expected
    replay = Replay(daemon, steps)
    for index, step in enumerate(steps):
        if step["op"] in ("send", "recv"):
            replay.start(step)
        elif step["op"] == "exit_process":
            replay.connection_for(step).close()
        else:
            assert step["op"] in ("await", "sleep")
        if index in expected:
            status = replay.status_of(step.get("id"), patient=expected[index] not in ("BLOCKED", None))
            assert status == expected[index] or (expected[index] is None and status != "INTERNAL"), step

"""Replays what TensorFlow's MultiDeviceIterator and PrivateThreadPoolDataset were seen to do.

The recordings use a Python function as a slow, counted or failing stage. A description has no such stage, so delays
are left out here, and a failing element is a damaged record. tests/unit/dataset_test.cpp checks how many threads work
at once.
"""

import json
import os
import tempfile

import pytest
from support.daemon import wait_until
from support.iterators import Iterator, count_to, pool, stage, threads_called
from support.programs import SHARED
from support.rpc import RpcError

RECORDINGS = SHARED / "tensorflow/tensorflow-cases.json"
CASES = json.loads(RECORDINGS.read_text())["cases"] if RECORDINGS.exists() else []
CASES = [case for case in CASES if case["id"].startswith(("iter.", "pool."))]

INVALID = {"status": "INVALID_ARGUMENT"}
TOO_EARLY = {"status": "FAILED_PRECONDITION"}
END = {"status": "OUT_OF_RANGE"}
# The case cannot go on.
FINAL = {"final": True}


def ok(result):
    return {"status": "OK", "result": result}


# Where tpud differs, by step. The other steps of these cases go as they did in TensorFlow.
OURS = {
    "iter.device_names_unchecked": {0: {"status": "NOT_FOUND"} | FINAL},
    # No crash, and nothing is consumed.
    "iter.shard_equals_count": {2: INVALID, 3: ok(0)},
    "iter.shard_negative": {2: INVALID, 3: ok(0)},
    "iter.shard_huge": {2: INVALID, 3: ok(0)},
    "iter.get_before_init": {1: TOO_EARLY},
    "iter.get_before_init_id1": {1: TOO_EARLY},
    "iter.get_wrong_type": {2: INVALID, 3: ok(0)},
    "iter.get_wrong_type_graph": {2: INVALID, 3: ok(0)},
    "iter.get_wrong_shape": {2: INVALID, 3: ok(0)},
    "iter.get_too_few_components": {2: INVALID, 3: ok([{"dtype": "int64", "shape": [], "value": 0}] * 2)},
    "iter.get_too_many_components": {2: INVALID, 3: ok(0)},
    # The end is reported even while another shard is full.
    "iter.backpressure_hides_end": {4: END},
    # One shard's get never queues behind another's.
    "iter.shared_kernel_deadlock": {5: ok(1), 6: ok(4)},
    "iter.buffer_negative": {1: INVALID | FINAL},
    "iter.cancel_loses_element": {10: ok(3)},
    "pool.threads_4294967298": {0: INVALID | FINAL},
    # Not defects. With no delay both gets are served before the init, and order is never given up.
    "iter.reinit_while_producing": {7: ok(1)},
    "pool.order_nondeterministic": {1: ok(list(range(8)))},
    "pool.threads_0": {1: ok(len(os.sched_getaffinity(0)))},
}

# A dataset with a failing element holds each number as this many bool bytes, one of them 2 where it fails.
BITS = 16


def describe(recipe):
    """The stages, and the bytes of their file if they have one."""
    numbers, width, content = range(recipe["range"]), recipe.get("vector"), None
    if "fail_at" in recipe:
        if recipe.keys() & {"vector", "pair", "dtype"}:
            pytest.skip("only plain numbers can be made to fail")
        content = bytes(2 if n == recipe["fail_at"] else n >> bit & 1 for n in numbers for bit in range(BITS))
        stages = [stage("records", dtype="bool", shape=[BITS])]
    elif width is not None or recipe.get("pair"):
        shape = [len(numbers)] if width is None else [len(numbers), width]
        copies = 1 if width is None else width
        columns = [[n * factor for n in numbers for _ in range(copies)] for factor in (1, 10)]
        tensors = [{"dtype": "int64", "shape": shape, "values": values} for values in columns]
        stages = [stage("tensor_slices", tensors=tensors if recipe.get("pair") else tensors[:1])]
    else:
        stages = count_to(len(numbers))
    if "dtype" in recipe:
        stages.append(stage("cast", dtype=recipe["dtype"]))
    return stages + [pool(recipe[key]) for key in ("pool", "outer_pool") if key in recipe], content


class Replay:
    """Has a method for each kind of step, which returns its result."""

    def __init__(self, daemon, case):
        self.daemon = daemon
        self.in_bits = any("fail_at" in step.get("dataset", {}) for step in case["steps"])
        self.background = {}
        self.outcomes = {}
        self.recipe = {}

    def run(self, step):
        if step["op"] != "await":
            return self.attempt(step)
        outcome = self.outcomes.get(step["id"]) or self.attempt(step)
        if outcome["status"] != "BLOCKED":
            self.outcomes[step["id"]] = outcome
        return outcome

    def attempt(self, step):
        try:
            result = getattr(self, "step_" + step["op"])(step)
        except RpcError as error:
            return {"status": error.status}
        return {"status": result} if result in ("STARTED", "BLOCKED") else ok(result)

    def decode(self, result, plain):
        components = result["components"]
        if self.in_bits:
            return sum(bit << place for place, bit in enumerate(components[0]["values"]))
        tensors = [
            {
                "dtype": each["dtype"],
                "shape": each["shape"],
                "value": each["values"][slice(None) if each["shape"] else 0],
            }
            for each in components
        ]
        return tensors[0]["value"] if plain and len(tensors) == 1 else tensors

    def step_create(self, step):
        types = step.get("types", ["int64"])
        shapes = [[-1 if dim is None else dim for dim in shape] for shape in step.get("shapes", [[]] * len(types))]
        if self.in_bits:
            types, shapes = ["bool"], [[BITS]]
        self.iterator = Iterator(self.daemon.connect(), step.get("shards"), types, shapes, step.get("device_names"))

    def step_init(self, step):
        stages, content = describe(step["dataset"])
        with tempfile.TemporaryFile(buffering=0) as file:
            file.write(content or b"")
            self.iterator.init(stages, step["max_buffer_size"], file if content is not None else None)
        self.recipe, self.buffer = step["dataset"], step["max_buffer_size"]
        return self.iterator.incarnation

    def step_get(self, step):
        declared = {f"output_{key}": step[key] for key in ("types", "shapes") if key in step}
        connection = self.daemon.connect()
        call = self.iterator.start(step["shard"], connection, incarnation_id=step["incarnation"], **declared)
        self.background[step.get("start_as")] = connection, call, step["shard"]
        return "STARTED" if "start_as" in step else self.step_await(step)

    def step_await(self, step):
        connection, call, shard = self.background[step.get("id")]
        if step["expected"]["status"] != "BLOCKED":
            return self.decode(connection.result(call), not isinstance(step["expected"].get("result"), list))
        # A second get stalls for the same reason, and its timeout gives that reason.
        with pytest.raises(RpcError, match="is full"):
            self.iterator.get(shard, timeout_seconds=0.01)
        assert not connection.answered(call)
        return "BLOCKED"

    def waiting(self):
        return sum(shard["waiting"] for shard in self.iterator.listing()["shards"])

    def step_cancel(self, step):
        before = self.waiting()
        self.background.pop(step["id"])[0].close()
        self.outcomes[step["id"]] = {"status": "CANCELLED"}
        wait_until(lambda: self.waiting() < max(before, 1), "the hang-up to be seen")

    def step_sleep(self, _):
        if "delay_s" in self.recipe:
            wait_until(lambda: self.waiting() == 0, "the elements that TensorFlow was still computing")

    def step_produced(self, step):
        """tpud computes whole rounds, so it may be further ahead, by less than one."""
        listing, theirs = self.iterator.listing(), step["expected"]["result"]
        slack = max(self.buffer, 1) * len(listing["shards"]) if theirs else 0
        return theirs if theirs <= listing["produced"] <= theirs + slack else listing["produced"]

    def step_make_dataset(self, step):
        recipe = step["dataset"]
        components = 2 if recipe.get("pair") else 1
        shape = [recipe["vector"]] if "vector" in recipe else []
        self.step_create(
            {"shards": 1, "types": [recipe.get("dtype", "int64")] * components, "shapes": [shape] * components}
        )
        self.step_init({"dataset": recipe, "max_buffer_size": 1})

    def step_open(self, _):
        self.step_init({"dataset": self.recipe, "max_buffer_size": 1})

    def step_read(self, step):
        return [self.decode({"components": self.iterator.get()}, True) for _ in range(step["n"])]

    def step_read_all(self, step):
        self.step_open(step)
        elements = self.step_read({"n": self.recipe["range"]})
        assert self.iterator.drain() == []
        return elements

    def step_pool_threads(self, _):
        return threads_called(self.daemon, "dataset-pool")


@pytest.mark.skipif(not CASES, reason="../shared is not there")
@pytest.mark.parametrize("case", CASES or [{"id": "none"}], ids=lambda case: case["id"])
def test_recorded_case(simulate, case):
    daemon = simulate(8, "--max-pool-threads", 1000, "--max-user-threads", 4096)
    daemon.call("initialize")
    if "defect" in case and case["id"] not in OURS:
        pytest.skip("a defect for which OURS does not state tpud's behaviour")
    replay = Replay(daemon, case)
    for number, step in enumerate(case["steps"]):
        if step["op"] == "peak_concurrency":
            continue
        expected = OURS.get(case["id"], {}).get(number, step["observed"])
        actual = replay.run(step | {"expected": expected})
        assert actual["status"] == expected["status"], f"step {number}: {step}"
        if "result" in expected:
            assert actual["result"] == expected["result"], f"step {number}: {step}"
        if expected.get("final"):
            break

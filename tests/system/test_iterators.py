import base64
import contextlib
import io
import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
from support.daemon import ORDINARY_USER, wait_until
from support.inference import sealed_memfd
from support.iterators import Iterator, count_to, pool, stage, threads_called
from support.models import Model, Tensor
from support.programs import BUILD, SOURCE
from support.rpc import PATIENCE, RpcError, refused

# Takes seconds to compute even one element, and memory only as it gets there.
SLOW = count_to(2**62, stage("shuffle", seed=1), *[stage("cast", dtype="int8")] * 50, stage("batch", batch_size=2**26))


@pytest.fixture
def connection(daemon):
    daemon.call("initialize")
    return daemon.connect()


@pytest.fixture
def file_of(tmp_path):
    with contextlib.ExitStack() as stack:

        def write(content):
            (tmp_path / "data").write_bytes(content)
            return stack.enter_context(open(tmp_path / "data", "rb"))

        yield write


def npy(array):
    numpy.save(file := io.BytesIO(), array)
    return file.getvalue()


def stalled(connection):
    """An iterator, and a get that waits because shard 0 is full."""
    iterator = Iterator(connection, 2).init(count_to(100), 1)
    assert iterator.values(1) == [1]
    return iterator, iterator.start(1)


def test_elements_are_dealt_in_turn_and_each_shard_ends_by_itself(connection):
    iterator = Iterator(connection, 3).init(count_to(7, pool(2)))
    assert [iterator.drain(shard) for shard in (2, 1, 0, 0)] == [[[2], [5]], [[1], [4]], [[0], [3], [6]], []]


def test_many_elements_come_stacked_and_a_short_batch_alone(connection):
    iterator = Iterator(connection, 2, shapes=[[-1]]).init(count_to(13, stage("batch", batch_size=2)), 8)
    assert iterator.get(0, max_elements=8) == [{"dtype": "int64", "shape": [3, 2], "values": [0, 1, 4, 5, 8, 9]}]
    with refused("INVALID_ARGUMENT", "next element has int64[1]"):
        iterator.get(0, output_shapes=[[2]])
    assert iterator.get(0, max_elements=8) == [{"dtype": "int64", "shape": [1, 1], "values": [12]}]
    assert iterator.drain(1, max_elements=2) == [[2, 3, 6, 7], [10, 11]]


def test_every_stage_in_one_pipeline(connection):
    images = {"dtype": "float32", "shape": [4, 2], "values": [0, 0.5, 1, 1.5, 2, 2.5, 3, 1000]}
    labels = {"dtype": "int64", "shape": [4], "values": [0, 1, 2, 3]}
    dataset = [
        stage("tensor_slices", tensors=[images, labels]),
        stage("quantize", dtype="uint8", scale=0.5, zero_point=10, component=0),
        stage("cast", dtype="int16", component=1),
        stage("shuffle", seed=3),
        pool(3),
        stage("repeat"),
        stage("skip", count=2**61),
        stage("take", count=9),
        stage("batch", batch_size=4, drop_remainder=True),
    ]
    iterator = Iterator(connection, 1, ["uint8", "int16"], [[4, 2], [4]]).init(dataset)
    rows = [[10, 11], [12, 13], [14, 15], [16, 255]]
    for _ in range(2):
        pixels, order = (component["values"] for component in iterator.get())
        assert sorted(order) == [0, 1, 2, 3]
        assert pixels == [value for label in order for value in rows[label]]
    assert iterator.drain() == []


@pytest.mark.parametrize(
    ("dataset", "words"),
    [
        ([], "1 to 64 stages"),
        ([7], "dataset[0]: a stage must be an object"),
        ([stage("rnage")], "must be one of range"),
        ([pool(1)], "must be a source"),
        (count_to(1) * 2, "must come first"),
        ([stage("range")], "'stop' is missing"),
        ([stage("range", stop=1.5)], "'stop' must be a whole number"),
        ([stage("range", stop=1, end=2)], "unknown key 'end'; it takes start"),
        (count_to(1, stage("batch", batch_size=0)), "dataset[1] (batch): 'batch_size'"),
        (count_to(1, stage("take", count=-2)), "'count'"),
        (count_to(1, stage("repeat"), stage("shuffle", seed=0)), "endless"),
        (count_to(1, stage("quantize", dtype="int64", scale=0)), "scale"),
        (count_to(1, pool(-1)), "num_threads"),
        (count_to(1, pool(2**32 + 2)), "num_threads"),
        (count_to(1, stage("cast", dtype="int8")), "expected int64[] for component 0, and the dataset has int8"),
        ([stage("tensor_slices", tensors=[{"dtype": "int64", "shape": [2], "values": [1]}])], "tensors"),
        ([stage("npy")], "one descriptor"),
    ],
)
def test_a_bad_dataset_is_refused_and_the_earlier_incarnation_lives_on(connection, dataset, words):
    iterator = Iterator(connection).init(count_to(2))
    with refused("INVALID_ARGUMENT", words):
        iterator.init(dataset)
    assert iterator.drain() == [[0], [1]]
    assert iterator.init(count_to(0)).incarnation == 2


def test_skipping_all_of_an_endless_dataset_leaves_no_elements(connection):
    dataset = count_to(3, stage("repeat"), stage("skip", count=-1))
    made = connection.call("iterator.init", iterator=Iterator(connection).handle, dataset=dataset, max_buffer_size=1)
    assert made["elements"] == 0


def test_devices_must_exist_and_may_have_several_shards(connection):
    with refused("NOT_FOUND", "sim9"):
        Iterator(connection, devices=["sim9"])
    assert Iterator(connection, devices=["sim0", "sim0"]).init(count_to(3)).drain(1) == [[1]]


def test_a_refused_get_consumes_nothing(simulate):
    connection = simulate(1, "--max-reply-bytes", 2000).connect()
    iterator = Iterator(connection)
    with refused("FAILED_PRECONDITION"):
        iterator.get()
    iterator.init(count_to(9)).init(count_to(5000), 5000)
    wrongs = {"incarnation_id": 1}, {"shard_num": 1}, {"output_types": ["int8"]}, {"output_shapes": [[], []]}
    for wrong in wrongs:
        with refused("INVALID_ARGUMENT"):
            iterator.get(**wrong)
    with refused("RESOURCE_EXHAUSTED", "max-reply-bytes"):
        iterator.get(max_elements=5000)
    notification = {"jsonrpc": "2.0", "method": "iterator.get_next_from_shard", "params": iterator.params(0)}
    connection.write(json.dumps(notification) + "\n")
    assert iterator.values() == [0]


def test_large_replies_keep_a_shard_in_order(connection):
    width = 50_000
    iterator = Iterator(connection, shapes=[[width]]).init(count_to(3 * width, stage("batch", batch_size=width)))
    calls = [connection.send("iterator.get_next_from_shard", **iterator.params(0)) for _ in range(3)]
    assert [n for call in calls for n in connection.result(call)["components"][0]["values"]] == list(range(3 * width))


def test_a_stalled_get_names_the_full_shard_and_goes_on_once_it_is_read(connection):
    iterator, call = stalled(connection)
    with refused("DEADLINE_EXCEEDED", "shard 0 is full"):
        iterator.get(1, timeout_seconds=0.01)
    assert iterator.values(0) == [0]
    assert connection.result(call)["components"][0]["values"] == [3]


def test_a_client_that_has_only_just_hung_up_is_given_nothing(daemon, connection):
    iterator = Iterator(connection, 2).init(count_to(4), 1)
    assert iterator.values(1) == [1]
    with daemon.connect() as doomed:
        doomed.call("status")
        # The daemon wakes to find both the request and the hang-up.
        daemon.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
        doomed.send("iterator.get_next_from_shard", **iterator.params(0))
    daemon.process.send_signal(signal.SIGCONT)
    wait_until(lambda: connection.call("status")["clients"] == 1)
    assert iterator.drain(0) == [[0], [2]]


def test_read_ahead_starts_with_the_first_get_and_is_bounded(connection):
    iterator = Iterator(connection, 2).init(count_to(2**62), 8)
    assert iterator.listing()["produced"] == 0
    assert [iterator.values(0) for _ in range(9)] == [[n] for n in range(0, 18, 2)]
    assert iterator.listing()["produced"] <= 2 * 2 * 8


def test_init_and_delete_cancel_waiting_gets(connection):
    iterator, call = stalled(connection)
    iterator.init(count_to(1))
    with refused("CANCELLED", "initialized again"):
        connection.result(call)
    iterator, call = stalled(connection)
    iterator.delete()
    with refused("CANCELLED", "deleted"):
        connection.result(call)
    with refused("NOT_FOUND"):
        iterator.get()


def test_only_a_shutdown_of_one_of_its_devices_ends_an_incarnation(daemon, connection):
    iterator, call = stalled(connection)
    daemon.call("shutdown", devices=["sim2"])
    daemon.call("reset", devices=["sim0"])
    assert not connection.answered(call)
    daemon.call("shutdown", devices=["sim0"])
    with refused("CANCELLED", "sim0 was shut down"):
        connection.result(call)
    daemon.call("initialize")
    with refused("FAILED_PRECONDITION", "sim0 was shut down"):
        iterator.get(0)
    assert iterator.init(count_to(3)).drain(0) == [[0], [2]]


def test_a_slow_dataset_delays_nothing_else_and_stops_when_deleted(daemon, connection):
    slow = Iterator(connection, 1, ["int8"], [[-1]]).init([*SLOW, pool(2)], 0)
    call = slow.start(0, timeout_seconds=0)
    assert Iterator(connection).init(count_to(2, pool(2))).drain() == [[0], [1]]
    with refused("DEADLINE_EXCEEDED", "element 0 is still being computed"):
        slow.get(timeout_seconds=0.01)
    assert not connection.answered(call)
    slow.delete()
    wait_until(lambda: (threads_called(daemon, "dataset"), threads_called(daemon, "dataset-pool")) == (1, 2))


def test_the_daemon_stops_while_a_dataset_is_busy(daemon, connection):
    call = Iterator(connection, 1, ["int8"], [[-1]]).init([*SLOW, pool(2)], 0).start(0)
    assert daemon.stop() == 0
    with refused("UNAVAILABLE"):
        connection.result(call)


def test_a_file_that_shrinks_fails_the_lost_elements_in_their_turn(connection, file_of):
    file = file_of(npy(numpy.arange(4, dtype=">i8")))
    iterator = Iterator(connection, 2).init([stage("npy"), stage("repeat", count=2), pool(2)], 8, file)
    os.truncate(file.name, os.path.getsize(file.name) - 1)
    assert iterator.drain(0, max_elements=8) == [[0, 2, 0, 2]]
    for index in 3, 7:
        assert iterator.values(1, max_elements=8) == [1]
        with refused("FAILED_PRECONDITION", f"element {index}: record 3: the file has shrunk"):
            iterator.get(1)
    assert iterator.drain(1) == []


def test_a_file_far_larger_than_the_memory_limit_streams(simulate, file_of):
    iterator = Iterator(simulate(1, "--max-user-memory-bytes", 2**22).connect(), 1, ["uint8"], [[2**16]])
    file = file_of(b"")
    os.truncate(file.name, 2**36)
    iterator.init([stage("records", dtype="uint8", shape=[2**16]), stage("shuffle", seed=0)], 8, file)
    for _ in range(100):
        (tensor,) = iterator.get(max_elements=8, encoding="shared")
        iterator.connection.call("memory.release", leases=[tensor["lease"]])


def test_a_get_with_no_room_fails_until_leases_are_released(simulate):
    iterator = Iterator(simulate(1, "--max-user-memory-bytes", 2**22).connect(), shapes=[[2**15]])
    iterator.init(count_to(2**40, stage("batch", batch_size=2**15)), 1)
    leases = []
    with refused("RESOURCE_EXHAUSTED", "max-user-memory-bytes"):
        while True:
            leases.append(iterator.get(encoding="shared")[0]["lease"])
    iterator.connection.call("memory.release", leases=leases)
    assert iterator.values()[0] == len(leases) * 2**15


def test_limits_are_refused_by_name(simulate):
    connection = simulate(1, "--max-user-threads", 300, "--max-iterators", 2).connect()
    first, second = Iterator(connection), Iterator(connection)
    with refused("RESOURCE_EXHAUSTED", "max-iterators"):
        Iterator(connection)
    with refused("RESOURCE_EXHAUSTED", "256 in a pool (max-pool-threads)"):
        first.init(count_to(1, pool(257)))
    with refused("RESOURCE_EXHAUSTED", "max-user-memory-bytes"):
        first.init(count_to(2**62), 2**62)
    first.init(count_to(1, pool(256))).init(count_to(1, pool(256)), 2**62)
    with refused("RESOURCE_EXHAUSTED", "max-user-threads"):
        second.init(count_to(1, pool(50)))
    first.delete()
    assert second.init(count_to(1, pool(50))).drain() == [[0]]


def test_a_dataset_waits_for_the_threads_of_a_deleted_one(simulate):
    daemon = simulate(1, "--max-user-threads", 129)
    connection = daemon.connect()
    # One element takes so long to copy that these threads cannot end at once.
    tensor = {"dtype": "uint8", "shape": [1, 32 << 20]}
    with sealed_memfd(bytes(32 << 20)) as memory:
        tensor |= connection.call("memory.attach", fds=[memory.fileno()])
    old = Iterator(connection, 1, ["float32"], [[-1]])
    new = Iterator(connection)
    old.init([stage("tensor_slices", tensors=[tensor]), stage("cast", dtype="float32"), pool(128)], 0)
    old.start(0, encoding="shared")
    connection.send("iterator.delete", iterator=old.handle)
    new.init(count_to(1, pool(128)))
    assert threads_called(daemon, "dataset-pool") == 128
    assert new.drain() == [[0]]


def test_a_handle_outlives_its_connection(daemon):
    with daemon.connect() as connection:
        iterator = Iterator(connection).init(count_to(2))
    iterator.connection = daemon.connect()
    assert iterator.drain() == [[0], [1]]


def test_an_unused_iterator_expires_with_its_threads(simulate):
    daemon = simulate(1, "--handle-expiry-seconds", 0.01)
    with daemon.connect() as connection:
        Iterator(connection).init(count_to(2, pool(2))).get()
    wait_until(lambda: threads_called(daemon, "dataset") + threads_called(daemon, "dataset-pool") == 0)
    assert daemon.call("iterator.list")["iterators"] == []


def test_another_user_cannot_see_an_iterator(as_root, daemon, connection):
    iterator = Iterator(connection).init(count_to(2))
    done = daemon.tpuctl("call", "iterator.get_next_from_shard", json.dumps(iterator.params(0)), **ORDINARY_USER)
    assert "has no iterator" in done.stderr
    assert iterator.values() == [0]


def test_separate_processes_read_their_shards_through_shared_memory(daemon, connection, file_of):
    records = numpy.random.default_rng(1).integers(2**32, size=(5003, 16), dtype=numpy.uint64)
    iterator = Iterator(connection, 4, shapes=[[16]])
    iterator.init([stage("records", dtype="int64", shape=[16]), pool(2)], 48, file_of(records.tobytes()))
    command = [BUILD / "tests/bench/shard_reader", "shard", iterator.handle, "1"]
    readers = [subprocess.Popen([*command, str(i), "64"], env=daemon.env, stdout=subprocess.PIPE) for i in range(4)]
    for shard, reader in enumerate(readers):
        count, total = map(int, reader.communicate(timeout=PATIENCE)[0].split())
        assert (count, total) == (len(records[shard::4]), records[shard::4].sum())


def test_the_example_runs_each_element_by_reference_on_its_shards_device(daemon, connection, tmp_path):
    model = Model(inputs=[Tensor((1, 32, 32, 3))]).write(tmp_path)
    images = numpy.random.default_rng(2).integers(256, size=(10, 32, 32, 3), dtype=numpy.uint8)
    numpy.save(tmp_path / "images.npy", images)
    command = [sys.executable, "-I", SOURCE / "examples/sharded_dataset.py", model, tmp_path / "images.npy"]
    printed = subprocess.check_output(command, env=daemon.env, text=True, timeout=PATIENCE)

    handle = connection.call("model.load", base64=base64.b64encode(Path(model).read_bytes()).decode())["model"]
    expected = []
    for i, image in enumerate(images):
        tensor = {"dtype": "uint8", "shape": [1, 32, 32, 3], "values": image.flatten().tolist()}
        scores = connection.call("model.run", model=handle, inputs=[tensor])["outputs"][0]["values"]
        expected.append(f"image {i}: class {numpy.argmax(scores)} on sim{i % 4}")
    assert printed.splitlines() == expected


class RandomUse:
    """Gets that are served, time out or lose their client, between inits. Incarnation n counts up from n million."""

    def __init__(self, daemon, seed):
        self.daemon, self.random = daemon, random.Random(seed)
        self.shards = self.random.randint(1, 4)
        self.iterator = Iterator(daemon.connect(), self.shards)
        self.pending = []
        self.received = {}

    def init(self):
        self.first, self.size = (self.iterator.incarnation + 1) * 10**6, self.random.randrange(200)
        stages = [stage("range", start=self.first, stop=self.first + self.size), pool(self.random.randint(1, 3))]
        self.buffer = self.random.choice([0, 1, 2, 3, 8, 50])
        self.iterator.init(stages[: self.random.randint(1, 2)], self.buffer)
        self.collect()

    def get(self):
        shard = self.random.randrange(self.shards)
        more = {
            "timeout_seconds": self.random.choice([1e-6, 1e-4, 0.002]),
            "max_elements": self.random.choice([None, 1, 5, 64]),
            "incarnation_id": self.iterator.incarnation - (self.random.random() < 0.1),
            "output_types": ["int8"] if self.random.random() < 0.1 else None,
        }
        call = self.iterator.connection.send("iterator.get_next_from_shard", **self.iterator.params(shard, **more))
        self.pending.append((more["incarnation_id"], shard, call))

    def cancel(self):
        """Hangs up on a get that is certain to wait: one that is answered first is lost with its client."""
        self.collect()
        consumed = [shard["consumed"] for shard in self.iterator.listing()["shards"]]
        turns = [count * self.shards + shard for shard, count in enumerate(consumed)]
        if min(turns) + self.buffer * self.shards < max(turns) < self.size:
            with self.daemon.connect() as doomed:
                assert not doomed.answered(self.iterator.start(max(turns) % self.shards, doomed))

    def collect(self):
        for incarnation, shard, call in self.pending:
            try:
                values = self.iterator.connection.result(call)["components"][0]["values"]
                self.received.setdefault((incarnation, shard), []).extend(values)
            except RpcError as error:
                assert error.status in ("DEADLINE_EXCEEDED", "CANCELLED", "INVALID_ARGUMENT", "OUT_OF_RANGE")
        self.pending = []

    def finish(self):
        self.collect()
        received = [self.received.setdefault((self.iterator.incarnation, s), []) for s in range(self.shards)]
        for index in range(self.size):
            if len(received[index % self.shards]) <= index // self.shards:
                received[index % self.shards] += self.iterator.values(index % self.shards)
        assert not any(self.iterator.drain(shard) for shard in range(self.shards))
        assert sum(map(len, received)) == self.size


@pytest.mark.parametrize("seed", range(8))
def test_no_element_is_lost_doubled_or_reordered(daemon, seed):
    use = RandomUse(daemon, seed)
    use.init()
    for action in use.random.choices([use.get, use.collect, use.cancel, use.init], [40, 5, 4, 1], k=400):
        action()
    use.finish()
    for (incarnation, shard), values in use.received.items():
        assert values == [incarnation * 10**6 + shard + turn * use.shards for turn in range(len(values))]

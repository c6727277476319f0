import base64
import itertools
import json
import mmap
import random
import subprocess
import sys

import pytest
from support.broadcast import Member
from support.daemon import ORDINARY_USER, wait_until
from support.inference import Loaded, map_pool, sealed_memfd, simulated_outputs
from support.models import Model
from support.programs import SOURCE
from support.rpc import PATIENCE

SIZES = {"bool": 1, "uint8": 1, "int8": 1, "int16": 2, "int32": 4, "int64": 8}
SIZES |= {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}


@pytest.fixture
def tpud(ready):
    return ready(4)


def group(daemon, size, **defaults):
    return [Member(daemon, device, size, **defaults) for device in range(size)]


def broadcast(members, key, values=(1, 2, 3)):
    calls = [members[0].send(values, key), *(member.receive(key, shape=[len(values)]) for member in members[1:])]
    assert [call.values() for call in calls] == [list(values)] * len(members)


def hang_up(daemon, member):
    """Returns once the daemon has noticed."""
    observer = daemon.connect()
    member.connection.close()
    still_open = sum(connection.socket.fileno() >= 0 for connection in daemon._connections)
    wait_until(lambda: observer.call("status")["clients"] == still_open)


def attached(member, memfd, size, dtype="uint8", shape=None):
    memory = member.connection.call("memory.attach", fds=[memfd.fileno()])["memory"]
    return {"dtype": dtype, "shape": shape or [size], "memory": memory}


def bytes_at(member, tensor, size):
    return map_pool(member.connection, tensor)[tensor["offset"] :][:size]


def test_members_come_in_any_order_and_any_may_send(tpud):
    members = group(tpud, 3)
    for key, (order, sender) in enumerate(itertools.product(itertools.permutations(range(3)), range(3))):
        calls = []
        for index in order:
            assert all(call.waiting() for call in calls)
            calls.append(members[index].send([key, 0, -key], key) if index == sender else members[index].receive(key))
        assert [call.values() for call in calls] == [[key, 0, -key]] * 3


def test_every_type_arrives_bit_for_bit(tpud):
    sender, receiver = group(tpud, 2, encoding="base64")
    for key, (dtype, size) in enumerate(SIZES.items()):
        data = b"\1\0\1\1\0\0" if dtype == "bool" else random.Random(key).randbytes(6 * size)
        tensor = {"dtype": dtype, "shape": [2, 3], "base64": base64.b64encode(data).decode()}
        calls = [sender.send(key=key, input=tensor), receiver.receive(key, dtype=dtype, shape=[2, 3])]
        assert [call.data() for call in calls] == [tensor, tensor]


def test_many_instances_in_flight_stay_apart(tpud):
    members = group(tpud, 4)
    arrivals = list(itertools.product(range(20), range(4)))
    random.Random(1).shuffle(arrivals)
    calls = [
        (key, members[index].send([key] * 3, key) if index == key % 4 else members[index].receive(key))
        for key, index in arrivals
    ]
    assert [call.values() for _, call in calls] == [[key] * 3 for key, _ in calls]


def test_a_quick_receiver_gets_each_tensor_of_a_reused_key_once(tpud):
    sender, quick, slow = members = group(tpud, 3)
    broadcast(members, 1)
    first = sender.send([4, 4, 4])
    assert quick.receive().values() == [4, 4, 4]
    again = quick.receive()
    assert again.waiting() and first.waiting()
    assert slow.receive().values() == first.values() == [4, 4, 4]
    assert again.waiting()
    second = sender.send([5, 5, 5])
    assert again.values() == slow.receive().values() == second.values() == [5, 5, 5]


def test_a_quick_receiver_that_gives_up_costs_a_slow_one_nothing(tpud):
    sender, quick, slow = members = group(tpud, 3)
    broadcast(members, 1)
    sent = sender.send([4, 4, 4])
    assert quick.receive().values() == [4, 4, 4]
    assert quick.receive(timeout_seconds=0.01).error().status == "DEADLINE_EXCEEDED"
    assert slow.receive().values() == sent.values() == [4, 4, 4]
    broadcast(members, 1)


def test_a_slow_receiver_is_told_of_a_tensor_that_only_a_quick_one_got(tpud):
    sender, quick, slow = members = group(tpud, 3)
    broadcast(members, 1)
    sender.send([4, 4, 4])
    assert quick.receive().values() == [4, 4, 4]
    hang_up(tpud, sender)
    second = Member(tpud, 0, 3).send([5, 5, 5])
    assert quick.receive().values() == [5, 5, 5]
    assert slow.receive().error().reason == "member_left"
    assert slow.receive().values() == second.values() == [5, 5, 5]


def test_slots_let_processes_share_a_device(tpud):
    broadcast([Member(tpud, 0, 3, slot=slot) for slot in range(3)], 1)


def test_members_may_connect_for_each_call(tpud):
    for key in range(3):
        members = group(tpud, 2)
        broadcast(members, key)
        for member in members:
            hang_up(tpud, member)


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"shape": [1, 3]}, "sim0 sends int32[3], but sim1 expects int32[1, 3]"),
        ({"dtype": "float32"}, "sim1 expects float32[3]"),
        ({"group_size": 2}, "group_size of 2, but the group's is 3"),
        ({"device": "sim0"}, "sim0 takes part twice"),
        ({"device": "sim3"}, "sim3 is not in the group, which is sim0, sim1, sim2"),
    ],
)
def test_a_mismatch_fails_one_instance_even_for_a_latecomer(tpud, params, words):
    sender, wrong, late = members = group(tpud, 3)
    broadcast(members, 0)
    bystander = sender.send(key=2)
    calls = [sender.send(), wrong.receive(**params), late.receive()]
    for error in [call.error() for call in calls]:
        assert (error.status, error.reason) == ("INVALID_ARGUMENT", "mismatch")
        assert "instance 1 of group 1" in error.message and words in error.message
    others = [wrong.receive(2), late.receive(2)]
    assert [call.values() for call in [bystander, *others]] == [[1, 2, 3]] * 3
    broadcast(members, 1)


def test_every_member_hears_of_a_stranger(tpud):
    sender, late = members = group(tpud, 2)
    broadcast(members, 0)
    for call in [sender.send(), Member(tpud, 2).receive(), late.receive()]:
        assert not call.waiting() and "sim2 is not in the group" in call.error().message
    broadcast(members, 1)


def test_a_member_whose_device_was_off_may_start_it_and_call_again(tpud):
    sender, receiver = group(tpud, 2)
    tpud.call("shutdown", devices=["sim1"])
    assert [call.error().reason for call in [sender.send(), receiver.receive()]] == ["device_not_ready"] * 2
    tpud.call("initialize")
    assert [call.values() for call in [receiver.receive(), sender.send()]] == [[1, 2, 3]] * 2


def test_there_must_be_exactly_one_sender(tpud):
    a, b = group(tpud, 2)
    assert all("both sim0 and sim1 send" in call.error().message for call in [a.send(), b.send()])
    assert all("none sends" in call.error().message for call in [a.receive(), b.receive()])


@pytest.mark.parametrize(
    "params",
    [
        {"group_size": 0},
        {"group_size": 2**31},
        {"shape": [-1]},
        {"shape": [2**40, 2**40]},
        {"shape": ["3"]},
        {"dtype": "string"},
        {"communication_hint": "nonsense"},
        {"group_key": 2**32 + 1},
    ],
)
def test_a_bad_call_fails_alone(tpud, params):
    sender, receiver = group(tpud, 2)
    sent = sender.send()
    assert receiver.receive(**params).error().status == "INVALID_ARGUMENT"
    assert receiver.receive().values() == sent.values()


def test_a_timeout_reaches_every_member_and_names_the_missing_one(tpud):
    sender, impatient, late = members = group(tpud, 3, timeout_seconds=-1)
    broadcast(members, 0)
    for call in [sender.send(), impatient.receive(timeout_seconds=0.01)]:
        error = call.error()
        assert error.status == "DEADLINE_EXCEEDED" and "2 of 3 members came; missing: sim2" in error.message
    assert late.receive().error().reason == "member_timed_out"
    broadcast(members, 1)


def test_a_member_that_hangs_up_while_waiting_fails_its_instance(tpud):
    sender, receiver, late = group(tpud, 3)
    sent = sender.send()
    receiver.receive()
    receiver.connection.close()
    for error in [sent.error(), late.receive().error()]:
        assert (error.status, error.reason) == ("UNAVAILABLE", "member_left") and "sim1" in error.message


def test_a_sender_that_gives_up_while_its_tensor_is_decoded_fails_its_instance(tpud):
    sender, receiver, late = group(tpud, 3, timeout_seconds=0)
    size = 1_000_000
    waiting = receiver.receive(shape=[size])
    assert sender.send([0] * size, timeout_seconds=1e-6).error().status == "DEADLINE_EXCEEDED"
    assert waiting.error().reason == late.receive(shape=[size]).error().reason == "member_timed_out"


def test_a_member_that_exits_between_broadcasts_is_missed_once_and_may_return(tpud):
    sender, receiver = members = group(tpud, 2)
    broadcast(members, 1)
    receiver.connection.close()
    assert sender.send(key=2).error().reason == "member_left"
    broadcast([sender, Member(tpud, 1)], 2)


def test_a_restarted_application_inherits_no_failure(tpud):
    members = group(tpud, 2)
    broadcast(members, 1)
    members[1].receive()
    for member in members:
        hang_up(tpud, member)
    broadcast(group(tpud, 2), 1)


@pytest.mark.parametrize("victim", ["sim0", "sim1"])
def test_a_shutdown_fails_the_groups_of_that_device_alone(tpud, victim):
    sender, receiver = members = group(tpud, 2)
    broadcast(members, 0)
    sent, bystander = sender.send(), Member(tpud, 2, group_key=2).send()
    tpud.call("shutdown", devices=[victim])
    error = sent.error()
    assert (error.status, error.reason) == ("UNAVAILABLE", "device_not_ready") and victim in error.message
    assert sender.send(key=2).error().reason == "device_not_ready"
    assert Member(tpud, 3, group_key=2).receive().values() == bystander.values()
    tpud.call("initialize")
    assert [call.values() for call in [receiver.receive(), sender.send()]] == [[1, 2, 3]] * 2


def test_a_reset_fails_nothing_but_unplugging_does(tpud):
    sender, receiver = group(tpud, 2)
    first, second = sender.send(key=1), sender.send(key=2)
    assert tpud.call("reset", devices=["sim0"])["success"]
    assert receiver.receive(1).values() == first.values()
    tpud.inject("sim0", "unplug")
    assert "sim0 is missing" in second.error().message


def test_a_device_must_exist_and_be_started(daemon):
    assert Member(daemon, 9, 1).send().error().status == "NOT_FOUND"
    error = Member(daemon, 0, 1).send().error()
    assert error.status == "FAILED_PRECONDITION" and "tpuctl initialize sim0" in error.hint


def test_release_cancels_a_group_and_frees_its_keys(tpud):
    members = group(tpud, 2)
    broadcast(members, 1)
    assert "this key has carried int32[3]" in members[0].send([1, 2]).error().message
    sent = members[0].send(key=2)
    assert tpud.call("collective.list")["groups"] == [
        {
            "group_key": 1,
            "group_size": 2,
            "members": ["sim0", "sim1"],
            "instances": [{"instance_key": 2, "arrived": ["sim0"]}],
        }
    ]
    assert [tpud.call("collective.release", group_key=1)["changed"] for _ in range(2)] == [True, False]
    assert sent.error().status == "CANCELLED"
    broadcast(group(tpud, 3), 1, [1, 2])


def test_groups_are_bounded(ready):
    daemon = ready(2, "--max-groups", 2)
    for key in range(5):
        broadcast(group(daemon, 2, group_key=key), 1)
    assert [each["group_key"] for each in daemon.call("collective.list")["groups"]] == [3, 4]
    waiting = [Member(daemon, 0, group_key=key).send() for key in (5, 6)]
    error = Member(daemon, 0, group_key=7).send().error()
    assert error.status == "RESOURCE_EXHAUSTED" and "max-groups" in error.message
    assert all(call.waiting() for call in waiting)


def test_only_idle_groups_expire(ready):
    daemon = ready(2, "--handle-expiry-seconds", 0.02)
    sent = Member(daemon, 0, group_key=1).send()
    broadcast(group(daemon, 2, group_key=2), 1)
    wait_until(lambda: [each["group_key"] for each in daemon.call("collective.list")["groups"]] == [1])
    assert Member(daemon, 1, group_key=1).receive().values() == sent.values()


def test_keys_are_private_to_a_user(tpud, as_root):
    sender, receiver = group(tpud, 2)
    sent = sender.send()

    def as_another_user(method, **params):
        return tpud.tpuctl_json("call", method, json.dumps(params), **ORDINARY_USER)

    assert as_another_user("collective.list") == {"groups": []}
    assert not as_another_user("collective.release", group_key=1)["changed"]
    tensor = {"dtype": "int8", "shape": [], "values": [7]}
    keys = {"device": "sim1", "group_size": 1, "group_key": 1, "instance_key": 1}
    assert as_another_user("collective.bcast_send", input=tensor, **keys) == {"data": tensor}
    assert receiver.receive().values() == sent.values()


@pytest.mark.parametrize("size", [100, 200_000, 5_000_001])
def test_receivers_share_one_copy_that_the_sender_cannot_change(tpud, size):
    sender, *receivers = members = group(tpud, 3, encoding="shared")
    data = random.Random(size).randbytes(size)
    with sealed_memfd(data) as memfd:
        calls = [sender.send(input=attached(sender, memfd, size))]
        calls += [receiver.receive(dtype="uint8", shape=[size]) for receiver in receivers]
        tensors = [call.data() for call in calls]
        mmap.mmap(memfd.fileno(), 0)[:] = bytes(size)
    assert len({(tensor["memory"], tensor["offset"]) for tensor in tensors}) == 1

    # The others let go, and their memory is reused, but not what one still holds.
    sender.connection.call("memory.release", leases=[tensor["lease"] for tensor in tensors[:2]])
    for call in [sender.send(key=2), *(receiver.receive(2) for receiver in receivers)]:
        call.data()
    assert bytes_at(members[2], tensors[2], size) == data

    passed_on = Member(tpud, 2, 1, group_key=2, encoding="shared").send(input=tensors[2]).data()
    assert (passed_on["memory"], passed_on["offset"]) == (tensors[2]["memory"], tensors[2]["offset"])


def test_a_tensor_with_no_room_fails_for_all(ready):
    daemon = ready(2, "--max-user-memory-bytes", 3 << 20)
    sender, receiver = members = group(daemon, 2)
    with sealed_memfd(bytes(2 << 20)) as memfd:
        calls = [receiver.receive(dtype="uint8", shape=[2 << 20]), sender.send(input=attached(sender, memfd, 2 << 20))]
        assert [call.error().status for call in calls] == ["RESOURCE_EXHAUSTED"] * 2
    broadcast(members, 1)


def test_a_received_tensor_goes_into_a_model_by_reference(tpud):
    sender, receiver = group(tpud, 2)
    loaded = Loaded(receiver.connection, Model("classifier"))
    [frame] = loaded.encoded()
    sender.send(input=frame, encoding="shared")
    received = receiver.receive(dtype=frame["dtype"], shape=frame["shape"], encoding="shared").data()
    loaded.run(inputs=[received])


def test_the_example_runs_each_model_on_the_frame(ready, tmp_path):
    daemon, models = ready(2), [Model(name) for name in ("birds", "cars", "people")]
    frame = random.Random(1).randbytes(models[0].inputs[0].size)
    (tmp_path / "frame.rgb").write_bytes(frame)
    expected = []
    for model, device in zip(models, ["sim1", "sim0", "sim1"], strict=True):
        (tmp_path / model.name).write_bytes(model.tflite())
        [scores] = simulated_outputs(model.tflite(), [frame], [model.outputs[0].size])
        expected.append(f"{model.name}: class {scores.index(max(scores))} on {device}")
    command = [sys.executable, "-B", SOURCE / "examples/broadcast_frame.py", "frame.rgb", "birds", "cars", "people"]
    output = subprocess.check_output(command, cwd=tmp_path, env=daemon.env, text=True, timeout=PATIENCE)
    assert output.splitlines() == expected

"""Who uses the devices: clients.list and clients.evict, and the verbs that show them."""

import contextlib
import multiprocessing
import os
import unicodedata

import pytest
from support.daemon import ORDINARY_USER, wait_until
from support.inference import Loaded
from support.models import Model
from support.process_name import process_called
from support.rpc import PATIENCE, Connection, refused


def serve_orders(pipe, socket, name, model, user):
    with process_called(name):
        if user is not None:
            os.setuid(user)
        loaded = Loaded(Connection(socket), model)
        while True:
            pipe.send([loaded.run()["device"] for _ in range(pipe.recv())])


class Program:
    """A process of the given name, which runs a model when it is told to."""

    def __init__(self, socket, name, model="detector", user=None):
        self.pipe, theirs = multiprocessing.Pipe()
        arguments = (theirs, socket, name, Model(model), user)
        self.process = multiprocessing.get_context("fork").Process(target=serve_orders, args=arguments)
        self.process.start()
        self.pid = self.process.pid

    def run(self, count=1):
        self.pipe.send(count)
        assert self.pipe.poll(PATIENCE)
        return self.pipe.recv()

    def close(self):
        self.process.kill()
        self.process.join()


@pytest.fixture
def program():
    with contextlib.ExitStack() as stack:
        yield lambda *words, **options: stack.enter_context(contextlib.closing(Program(*words, **options)))


def processes(daemon):
    """The rows of `tpuctl ps`, as lists of words, by the name of the process."""
    return {row[2]: row for row in map(str.split, daemon.tpuctl("ps").stdout.splitlines()[1:])}


def test_a_load_of_three_to_one_shows_as_75_and_25(ready, program):
    daemon = ready(1, scale=1)
    heavy, light = program(daemon.socket, b"heavy"), program(daemon.socket, b"light")

    # A busy machine stretches single runs, which evens out as they add up.
    def settled():
        for _ in range(25):
            heavy.run(3)
            light.run(1)
        rows = processes(daemon)
        shares = [int(rows[name][6].rstrip("%")) for name in ("heavy", "light")]
        return shares == pytest.approx([75, 25], abs=5) and rows

    rows = wait_until(settled, "the shares to settle")
    assert list(rows)[:2] == ["heavy", "light"]
    assert (rows["heavy"][0], *rows["heavy"][3:5]) == (str(heavy.pid), "detector", "sim0")
    assert float(rows["heavy"][5]) > float(rows["light"][5]) > 0
    assert "heavy +1" in daemon.tpuctl().stdout


def test_the_connections_of_one_process_add_up_and_the_asker_is_left_out(ready):
    daemon = ready(1)
    assert daemon.tpuctl("ps").stdout == "No clients.\n"
    models = [Loaded(daemon.connect(), Model(name)) for name in "ab"]
    for model in models * 2:
        model.run()
    [client] = models[0].connection.call("clients.list")["clients"]
    assert (client["pid"], client["connections"], client["inferences"], client["share"]) == (os.getpid(), 2, 4, 1)
    assert {each["model"]: each["name"] for each in client["models"]} == {m.handle: m.model.name for m in models}


def test_processes_that_have_gone_still_explain_the_load(ready, program):
    daemon = ready(1)
    for _ in range(3):
        brief = program(daemon.socket, b"brief")
        brief.run(2)
        brief.close()
    wait_until(lambda: daemon.call("status")["clients"] == 1)
    [gone] = daemon.call("clients.list")["clients"]
    assert (gone["process"], gone["pid"], gone["connections"], gone["share"]) == ("brief", None, 0, 1)
    assert processes(daemon)["brief"][0] == "gone"


def test_names_beyond_the_limit_are_counted_as_others(ready):
    daemon = ready(1)
    for number in range(70):
        with process_called(b"name%d" % number), Connection(daemon.socket) as connection:
            Loaded(connection, Model()).run()
    wait_until(lambda: daemon.call("status")["clients"] == 1)
    usage = daemon.call("clients.list")
    assert len(usage["clients"]) <= 64
    assert sum(each["share"] for each in [*usage["clients"], usage["others"]]) == pytest.approx(1)


def test_models_are_private_but_an_administrator_sees_their_names(as_root, ready, program):
    daemon = ready(1)
    program(daemon.socket, b"roots", "roots-model").run()
    program(daemon.socket, b"theirs", "their-model", user=ORDINARY_USER["user"]).run()

    def models(**options):
        return {each["process"]: each["models"] for each in daemon.tpuctl_json("ps", **options)["clients"]}

    assert models()["theirs"] == [{"model": None, "name": "their-model"}]
    seen = models(**ORDINARY_USER)
    assert seen["roots"] is None and seen["theirs"][0]["model"]
    assert daemon.tpuctl("evict", os.getpid(), **ORDINARY_USER).returncode == 4


def test_a_guest_sees_the_host_only_as_a_sum(ready, program):
    daemon = ready(1)
    host = program(daemon.socket, b"host")
    host.run(2)
    program(daemon.guest_socket, b"container").run()
    guest = daemon.connect(daemon.guest_socket)
    usage = guest.call("clients.list")
    assert [each["process"] for each in usage["clients"]] == ["container"]
    assert usage["others"]["inferences"] == 2
    assert "others" in daemon.tpuctl("ps", "--socket", daemon.guest_socket).stdout
    with refused("PERMISSION_DENIED"):
        guest.call("clients.evict", pid=host.pid)


def test_names_stay_text_and_wide_ones_keep_the_columns(ready, program):
    daemon = ready(1)
    odd = program(daemon.socket, b"\x1b[2J\n\xff", "\x1b]0;title\x07")
    odd.run()
    program(daemon.socket, "検出器".encode(), "猫と犬 cafe\u0301").run()
    lines = daemon.tpuctl("ps").stdout.splitlines()

    def width(text):
        return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) == "W") for c in text)

    assert len(lines) == 3 and len(set(map(width, lines))) == 1
    shown = "".join(lines) + daemon.tpuctl().stdout + daemon.tpuctl("evict", odd.pid).stdout
    assert "\\x1b[2J" in shown
    wait_until(lambda: "\\x1b[2J" in daemon.log(), "the name to reach the log")
    assert not {"\x1b", "\x07"} & set(shown + daemon.log())


def test_evicting_cancels_waiting_calls_and_spares_everyone_else(ready, program):
    daemon = ready(1)
    bystander = program(daemon.socket, b"bystander")
    idle, model = daemon.connect(), Loaded(daemon.connect(), Model())
    daemon.inject("sim0", "hang")
    model.start()
    # That run ends by itself once the device has recovered. Only the eviction can end this call.
    group = {"device": "sim0", "group_size": 2, "group_key": 1, "instance_key": 1}
    waiting = model.connection.send(
        "collective.bcast_recv", **group, dtype="uint8", shape=[1], timeout_seconds=PATIENCE
    )
    assert not model.connection.answered(waiting)

    assert "closed 2 connections" in daemon.tpuctl("evict", os.getpid()).stdout
    with refused("CANCELLED", "evicted"):
        model.connection.result(waiting)
    assert idle.read()["error"]["data"]["reason"] == "evicted" and idle.read() is None
    assert daemon.call("reset", devices=["sim0"], force=True)["success"]
    assert bystander.run() == ["sim0"]
    assert daemon.events(type="evict")


def test_evicting_by_number_and_by_mistake(daemon):
    connection = daemon.connect()
    [client] = daemon.tpuctl_json("ps")["clients"]
    assert daemon.tpuctl_json("evict", f"c{client['client']}")["connections"] >= 1
    assert connection.read()["error"]["data"]["reason"] == "evicted"
    assert daemon.tpuctl("evict", "frigate").returncode == 2
    with refused("NOT_FOUND", "is not connected"):
        daemon.call("clients.evict", pid=os.getpid())
    with refused("INVALID_ARGUMENT", "either"):
        daemon.call("clients.evict")

"""Many clients and models on few devices, while things go wrong."""

import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from support.daemon import wait_until
from support.inference import Loaded
from support.models import Model
from support.rpc import Connection, RpcError, refused

A, B = Model("a"), Model("b")


def stalled_run(daemon, model, device="sim0", **params):
    """Starts a run that hangs, and returns once the daemon has given it to the device."""
    daemon.inject(device, "hang")
    started = model.start(**params)
    assert not model.connection.answered(started[0])
    return started


def test_a_hang_costs_time_and_nothing_else(ready):
    daemon = ready(1)
    model = Loaded(daemon.connect(), A)
    model.finish(stalled_run(daemon, model))
    model.run(1)
    [fault] = daemon.events(type="fault")
    assert (fault["reason"], fault["clock"]) == ("stalled", "high") and fault["temperature_celsius"]


def test_a_run_ends_at_its_deadline_and_queued_work_is_dropped(ready):
    daemon = ready(1)
    model = Loaded(daemon.connect(), A)
    daemon.inject("sim0", "hang")
    for started in [model.start(seed, timeout_seconds=0.05) for seed in range(4)]:
        with refused("DEADLINE_EXCEEDED"):
            model.finish(started)
    assert daemon.call("reset", devices=["sim0"], force=True)["success"]
    model.run()
    assert daemon.devices()["sim0"]["inferences"] == 1


def test_work_moves_when_a_device_goes_and_resumes_when_one_returns(ready):
    daemon = ready(2)
    model = Loaded(daemon.connect(), A)
    model.run(devices=["sim0"])
    started = stalled_run(daemon, model)
    daemon.inject("sim0", "unplug")
    assert model.finish(started)["device"] == "sim1"

    daemon.inject("sim1", "unplug")
    with refused("UNAVAILABLE", "sim0 is missing"):
        model.run()
    daemon.inject("sim0", "replug")
    assert model.run()["device"] == "sim0"


def test_with_every_device_off_the_error_says_what_to_do(daemon):
    with refused("UNAVAILABLE", "sim0 is off") as errors:
        Loaded(daemon.connect(), A).run()
    assert "tpuctl initialize" in errors[0].hint


def test_shutdown_lets_running_work_finish_and_cancels_the_rest(ready):
    daemon = ready(1, scale=1)
    model = Loaded(daemon.connect(), Model(parameter_bytes=8_000_000))
    model.run()
    runs = [model.start(seed) for seed in range(200)]
    assert model.connection.call("shutdown")["success"]
    finished = daemon.devices()["sim0"]["inferences"] - 1
    assert finished < len(runs)
    for started in runs[:finished]:
        model.finish(started)
    for started in runs[finished:]:
        with refused("CANCELLED"):
            model.finish(started)


def test_a_forced_shutdown_moves_a_stalled_run(ready):
    daemon = ready(2)
    model = Loaded(daemon.connect(), A)
    model.run(devices=["sim0"])
    started = stalled_run(daemon, model)
    assert daemon.call("shutdown", devices=["sim0"], force=True)["success"]
    assert model.finish(started)["device"] == "sim1"


def test_a_reset_and_a_new_clock_keep_handles_and_queued_work(ready):
    daemon = ready(1, scale=0.1)
    model = Loaded(daemon.connect(), A)
    runs = [model.start(seed) for seed in range(50)]
    changes = [model.connection.send("reset", devices=["sim0"]), model.connection.send("devices.set", clock="low")]
    runs += [model.start(seed) for seed in range(50)]
    assert all(model.connection.result(change)["success"] for change in changes)
    for started in runs:
        model.finish(started)


def test_a_model_that_hangs_devices_is_refused_before_it_has_upset_them_all(ready):
    daemon = ready(3)
    for name in daemon.states():
        daemon.inject(name, "hang", count=3)
    model = Loaded(daemon.connect(), A)
    for started in [model.start(seed) for seed in range(6)]:
        with refused("FAILED_PRECONDITION", "4 times in a row"):
            model.finish(started)
    assert sorted(device["faults"] for device in daemon.devices().values()) == [0, 1, 3]

    model.connection.call("model.unload", model=model.handle)
    with refused("FAILED_PRECONDITION", "refused"):
        Loaded(model.connection, A).run()
    Loaded(model.connection, B).run(devices=[daemon.events(type="fault")[0]["device"]])


def test_a_device_that_keeps_hanging_does_not_get_a_model_banned_from_the_others(ready):
    daemon = ready(2)
    model = Loaded(daemon.connect(), A)
    daemon.inject("sim0", "hang", count=3)
    with refused("FAILED_PRECONDITION", "3 times in a row"):
        model.run(devices=["sim0"])
    assert model.run()["device"] == "sim1"


def test_three_hangs_only_delay_a_model_that_has_worked(ready):
    daemon = ready(1)
    model = Loaded(daemon.connect(), A)
    model.run()
    daemon.inject("sim0", "hang", count=3)
    model.run(1)
    assert daemon.devices()["sim0"]["faults"] == 3


def test_devices_that_hang_together_get_no_model_banned(ready):
    daemon = ready(3)
    model = Loaded(daemon.connect(), A)
    model.run()
    for name in daemon.states():
        daemon.inject(name, "hang")
    for started in [model.start(devices=[name]) for name in daemon.states()]:
        model.finish(started)


def test_one_shot_clients_do_not_starve_one_that_stays(ready):
    daemon = ready(1, scale=1)
    model = Model(parameter_bytes=8_000_000)
    stayer = Loaded(daemon.connect(), model)
    done = threading.Event()

    def come_and_go():
        while not done.is_set():
            daemon.call("model.run", model=stayer.handle, inputs=stayer.encoded())

    with ThreadPoolExecutor(8) as pool:
        visitors = [pool.submit(come_and_go) for _ in range(8)]
        try:
            for seed in range(10):
                stayer.run(seed)
        finally:
            done.set()
    assert [visitor.exception() for visitor in visitors] == [None] * 8


def test_a_client_s_busy_model_does_not_starve_its_other_one(ready):
    connection = ready(1, scale=1).connect()
    busy, other = Loaded(connection, Model(parameter_bytes=8_000_000)), Loaded(connection, B)
    busy.run()
    before = [busy.start() for _ in range(5)]
    started = other.start()
    after = [busy.start() for _ in range(200)]
    busy.finish(before[-1])
    assert other.finish(started)["timing"]["queue_us"] < busy.finish(after[-1])["timing"]["queue_us"]


def test_an_idle_device_finds_its_work_deep_in_a_queue(ready):
    daemon = ready(2)
    stuck = Loaded(daemon.connect(), A)
    stuck.run(devices=["sim0"])
    daemon.inject("sim0", "hang")
    backlog = [stuck.start(devices=["sim0"]) for _ in range(100)]
    overtaker = stuck.run(devices=["sim1"])
    assert overtaker["timing"]["queue_us"] < stuck.finish(backlog[0])["timing"]["queue_us"]


def test_each_model_stays_on_the_device_that_has_its_parameters(ready):
    daemon = ready(2)
    models = [Loaded(daemon.connect(), each) for each in (A, B)]
    for each, device in zip(models, ["sim0", "sim1"], strict=True):
        each.run(devices=[device])
    assert {(each.model.name, each.run()["device"]) for _ in range(20) for each in models} == {
        ("a", "sim0"),
        ("b", "sim1"),
    }
    assert [device["uploads"] for device in daemon.devices().values()] == [1, 1]


def test_models_compiled_together_share_a_device_and_others_take_turns(ready):
    daemon = ready(1)

    def uploads(*models):
        loaded = [Loaded(daemon.connect(), each) for each in models]
        return sum(each.run()["timing"]["upload_us"] > 0 for _ in range(3) for each in loaded)

    assert uploads(Model("x", token=7), Model("y", token=7)) == 2
    assert uploads(A, B) == 6
    assert uploads(Model("c"), Model("alone", cached=False)) == 3


def test_a_backlog_is_grouped_by_model(ready):
    daemon = ready(1, scale=0.1)
    models = [Loaded(daemon.connect(), Model(name, parameter_bytes=8_000_000)) for name in "ab"]
    for each in models:
        each.run()
    daemon.inject("sim0", "hang")
    runs = [(each, each.start(seed)) for seed in range(30) for each in models]
    uploads = sum(each.finish(started)["timing"]["upload_us"] > 0 for each, started in runs)
    assert uploads <= 15


def test_a_flood_does_not_starve_a_light_client(ready):
    daemon = ready(1, scale=1)
    heavy = Model(parameter_bytes=8_000_000)
    flood, light = Loaded(daemon.connect(), heavy), Loaded(daemon.connect(), heavy)
    flood.run()
    backlog = [stalled_run(daemon, flood)] + [flood.start() for _ in range(200)]
    started = light.start()
    assert not light.connection.answered(started[0])
    daemon.call("reset", devices=["sim0"], force=True)
    light_wait = light.finish(started)["timing"]["queue_us"]
    waits = [flood.finish(each)["timing"]["queue_us"] for each in backlog]
    assert light_wait < waits[10]


def test_the_queue_is_bounded(ready):
    daemon = ready(1, "--max-waiting-runs", 3)
    model = Loaded(daemon.connect(), A)
    daemon.inject("sim0", "hang")
    runs = [model.start() for _ in range(5)]
    with refused("RESOURCE_EXHAUSTED", "max-waiting-runs"):
        model.finish(runs[4])


def test_a_client_that_leaves_disturbs_nobody(ready):
    daemon = ready(1, scale=1)
    stayer = Loaded(daemon.connect(), A)
    for _ in range(10):
        leaver = Loaded(daemon.connect(), B)
        for seed in range(20):
            leaver.start(seed)
        leaver.connection.close()
        stayer.run()
    device = daemon.devices()["sim0"]
    assert device["faults"] == sum(device["resets"].values()) == 0


def work(socket, number, count, progress):
    """One process of the test below. It fails on a wrong answer, and on any error that is not worth retrying."""
    model = Loaded(Connection(socket), (A, B)[number % 2])
    for seed in range(number * 1_000_000, number * 1_000_000 + count):
        while True:
            try:
                model.run(seed)
                break
            except RpcError as error:
                assert error.status == "UNAVAILABLE", error.message
        progress[number] += 1


def test_eight_processes_share_one_device_through_every_fault(ready):
    daemon = ready(1)
    context = multiprocessing.get_context("fork")
    progress = context.RawArray("i", 9)

    def spawn(number, count):
        process = context.Process(target=work, args=(daemon.socket, number, count, progress), daemon=True)
        process.start()
        return process

    workers = [spawn(number, 1250) for number in range(8)]
    faults = [["hang"], ["unplug", "replug"], ["reset"], ["hang", "unplug", "replug"], ["reset"], ["replug"]]
    for step, fault in enumerate(faults):
        victim, before = spawn(8, 10**6), progress[8]
        wait_until(lambda step=step, before=before: sum(progress[:8]) > 1000 * step and progress[8] > before)
        for each in fault:
            daemon.call("reset", devices=["sim0"]) if each == "reset" else daemon.inject("sim0", each)
        victim.kill()
        victim.join()
        assert victim.exitcode == -signal.SIGKILL

    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 8
    assert sum(progress[:8]) == 10_000
    resets = daemon.devices()["sim0"]["resets"]
    assert resets["stalled"] >= 1 and resets["requested"] == 2 and resets["replugged"] == 3

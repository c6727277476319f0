"""initialize, shutdown, reset and the clock, and what the devices do in between."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.daemon import wait_until
from support.rpc import refused

ALL = ["sim0", "sim1", "sim2", "sim3"]


def outcomes(result):
    return {each["name"]: (each["success"], each["changed"], each["state"]) for each in result["devices"]}


def reasons(device):
    return [each["reason"] for each in device["health_reasons"]]


def test_the_answer_comes_once_the_state_is_reached_and_again_when_repeated(simulate):
    daemon = simulate(4, scale=0.2)
    assert daemon.states() == dict.fromkeys(ALL, "off")
    for verb, state in ("initialize", "ready"), ("shutdown", "off"):
        for changed in True, False:
            result = daemon.tpuctl_json(verb)
            assert daemon.states() == dict.fromkeys(ALL, state)
            assert result["success"] is True
            assert outcomes(result) == dict.fromkeys(ALL, (True, changed, state))


@pytest.mark.parametrize(("verb", "state"), [("initialize", "ready"), ("shutdown", "off")])
def test_one_device_that_fails_does_not_stop_the_others(daemon, verb, state):
    if verb == "shutdown":
        daemon.call("initialize")
    daemon.inject("sim2", f"fail_{verb}", count=2)

    result = daemon.tpuctl_json(verb, code=1)
    assert result["success"] is False
    assert outcomes(result) == dict.fromkeys(ALL, (True, True, state)) | {"sim2": (False, False, "failed")}
    error = result["devices"][2]["error"]
    assert "sim2" in error["message"] and f"fail_{verb}" in error["message"] and error["reason"] and error["hint"]

    done = daemon.tpuctl(verb)
    assert done.returncode == 1 and "success: false" in done.stdout and error["message"] in done.stderr
    assert daemon.tpuctl_json(verb)["success"]


def test_with_no_devices_shutdown_is_true_and_initialize_is_false(simulate):
    daemon = simulate(0)
    for verb, success in ("shutdown", True), ("initialize", False):
        assert daemon.call(verb) == {"success": success, "devices": [], "message": "no devices are present"}


def test_a_device_goes_by_any_of_its_names(daemon):
    devices = daemon.devices()
    names = ["sim0", devices["sim1"]["device_name"], devices["sim2"]["device_id"], str(devices["sim0"]["device_id"])]
    assert list(outcomes(daemon.call("initialize", devices=names))) == ALL[:3]
    assert devices["sim1"]["device_name"].endswith("/device:SIM:1")


def test_a_wrong_name_or_an_empty_list_changes_nothing(ready):
    daemon = ready(4)
    with refused("NOT_FOUND", "'tpu9'"):
        daemon.call("shutdown", devices=["sim0", "tpu9"])
    with refused("INVALID_ARGUMENT", "'devices'"):
        daemon.call("shutdown", devices=[])
    assert daemon.call("status")["ready"] == 4


def test_hosts_with_distinct_indexes_share_no_id(simulate):
    ids = [
        device["device_id"]
        for index in (0, 1, 2**20 - 1)
        for device in simulate(256, "--host-index", index).devices().values()
    ]
    assert len(set(ids)) == 3 * 256 and min(ids) >= 0 and max(ids) < 2**31


def test_racing_clients_are_all_answered_and_leave_legal_states(simulate):
    daemon = simulate(4, scale=0.02)

    def race(seed):
        generator, connection = random.Random(seed), daemon.connect()
        for _ in range(20):
            method = generator.choice(["initialize", "shutdown", "reset"])
            result = connection.call(method, devices=generator.sample(ALL, generator.randint(1, 4)))
            assert result["success"] == all(each["success"] for each in result["devices"])
            for each in result["devices"]:
                refused_reset = method == "reset" and each.get("error", {}).get("reason") == "not_initialized"
                assert each["success"] or refused_reset
                assert each["state"] == ("off" if method == "shutdown" or refused_reset else "ready")

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(race, range(32)))

    states = daemon.states()
    assert set(states.values()) <= {"ready", "off"}
    legal = {
        "off": {"initializing"},
        "initializing": {"ready"},
        "ready": {"stopping", "recovering"},
        "recovering": {"ready"},
        "stopping": {"off"},
    }
    for name in ALL:
        history = [event["state"] for event in daemon.events(device=name, type="state")]
        assert all(after in legal[before] for before, after in zip(history, history[1:], strict=False))
    daemon.restart()
    wait_until(lambda: daemon.states() == states, "the saved choices to agree with the states")


def test_a_call_carries_on_after_its_timeout_or_its_client(simulate):
    daemon = simulate(2, scale=2)
    with refused("DEADLINE_EXCEEDED", "carry on"):
        daemon.call("initialize", devices=["sim0"], timeout_seconds=0.001)
    with daemon.connect() as connection:
        connection.send("initialize", devices=["sim1"])
    wait_until(lambda: daemon.call("status")["ready"] == 2)


def test_a_missing_device_stays_listed_and_returns_by_itself(ready):
    daemon = ready(2)
    daemon.inject("sim1", "unplug")
    missing = daemon.devices()["sim1"]
    assert (missing["state"], missing["health"], missing["location"]) == ("missing", "fail", "slot 1")
    assert missing["temperature_celsius"] is None and missing["last_seen"]
    assert list(outcomes(daemon.call("initialize"))) == ["sim0"]
    assert daemon.call("initialize", devices=["sim1"])["devices"][0]["error"]["reason"] == "unplugged"
    daemon.inject("sim1", "replug")
    assert daemon.wait_for("sim1", state="ready")["resets"]["replugged"] == 1


def test_only_a_missing_device_is_forgotten(daemon):
    daemon.inject("sim1", "unplug")
    assert outcomes(daemon.call("shutdown", devices=["sim1"])) == {"sim1": (True, False, "missing")}
    with refused("FAILED_PRECONDITION", "sim0 is off"):
        daemon.call("devices.forget", devices=["sim1", "sim0"])
    assert "sim1" in daemon.states()
    assert daemon.tpuctl("forget", "sim1").returncode == 0
    assert "sim1" not in daemon.states()


def test_a_held_device_is_adopted_once_it_is_free(daemon):
    assert daemon.inject("sim0", "external")["state"] == "external"
    assert outcomes(daemon.call("shutdown", devices=["sim0"])) == {"sim0": (True, False, "external")}
    assert daemon.call("initialize", devices=["sim0"])["devices"][0]["error"]["reason"] == "held"
    daemon.inject("sim0", "clear")
    daemon.wait_for("sim0", state="ready")


def test_a_wedged_device_asks_for_a_replug(ready):
    daemon = ready(1)
    assert daemon.inject("sim0", "wedge")["state"] == "failed"
    assert "unplug" in daemon.call("reset", devices=["sim0"])["devices"][0]["error"]["hint"]
    assert daemon.tpuctl("health").returncode == 1
    daemon.inject("sim0", "replug")
    daemon.wait_for("sim0", state="ready", health="ok")


def test_heat_steps_the_clock_down_and_parks_the_device(ready):
    daemon = ready(1, "--clock", "max")
    for celsius, clock in (84, "max"), (85, "high"), (90, "medium"), (95, "low"), (91, "low"), (100, None), (92, None):
        daemon.inject("sim0", "overheat", celsius=celsius)
        device = daemon.devices()["sim0"]
        assert (device["running_clock"], device["temperature_celsius"]) == (clock, celsius)
    assert reasons(device) == ["too_hot"]
    daemon.inject("sim0", "clear")
    daemon.wait_for("sim0", state="ready", running_clock="max", health="ok")


def test_a_dead_sensor_reads_as_null(ready):
    daemon = ready(1)
    daemon.inject("sim0", "bad_sensor")
    assert daemon.devices()["sim0"]["temperature_celsius"] is None


def test_five_resets_are_flapping(ready):
    daemon = ready(1)
    for _ in range(5):
        assert daemon.devices()["sim0"]["health"] == "ok"
        assert daemon.tpuctl("reset", "--all").returncode == 0
    device = daemon.devices()["sim0"]
    assert (device["state"], device["health"], reasons(device)) == ("ready", "warn", ["flapping"])
    assert [daemon.tpuctl("health", *flag).returncode for flag in ([], ["--strict"])] == [0, 1]


def test_subscribers_hear_of_each_change(daemon):
    connection = daemon.connect()
    last = connection.call("events.subscribe")["events"][-1]["sequence"]
    daemon.call("initialize", devices=["sim3"])
    heard = [connection.notification(), connection.notification()]
    assert [(event["device"], event["state"]) for event in heard] == [("sim3", "initializing"), ("sim3", "ready")]
    assert daemon.call("events.list", after=last)["events"] == heard
    assert daemon.call("events.list", limit=1)["events"] == heard[1:]

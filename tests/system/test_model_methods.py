"""model.* and memory.*: handles, the forms of a tensor, and what one client can do to another."""

import base64
import fcntl
import json
import mmap
import socket
import subprocess
import sys

import pytest
from support.daemon import ORDINARY_USER, wait_until
from support.inference import Loaded, map_pool, sealed_memfd
from support.models import Model, Tensor
from support.programs import SOURCE
from support.rpc import refused

SMALL = Model("small")
WIDE = Model("wide", inputs=[Tensor((1, 100, 100, 3)), Tensor((1, 4), "int8")], outputs=[Tensor((1, 50_000))] * 2)


def test_outputs_come_as_values_and_name_their_device(ready):
    model = Loaded(ready(1).connect(), SMALL)
    values = {"dtype": "uint8", "shape": [1, 8, 8, 3], "values": list(model.inputs()[0])}
    result = model.connection.call("model.run", model=model.handle, inputs=[values])
    assert result["outputs"] == [{"dtype": "uint8", "shape": [1, 10], "values": list(model.expected()[0])}]
    assert (result["device"], result["simulated"]) == ("sim0", True)
    assert result["timing"]["upload_us"] > 0
    assert model.run()["timing"]["upload_us"] == 0


def test_large_requests_and_replies(ready):
    model = Loaded(ready(1).connect(), WIDE)
    for started in [model.start(seed) for seed in range(8)]:
        model.finish(started)


def test_separate_tpuctl_calls_share_a_handle(ready, tmp_path):
    daemon = ready(1)
    handle = daemon.tpuctl_json("call", "model.load", "--file", SMALL.write(tmp_path))["model"]
    inline = json.dumps({"base64": base64.b64encode(SMALL.tflite()).decode()})
    assert daemon.tpuctl_json("call", "model.load", "-", input=inline)["model"] == handle

    model = Loaded(daemon.connect(), SMALL)
    result = daemon.tpuctl_json("call", "model.run", json.dumps({"model": handle, "inputs": model.encoded()}))
    assert bytes(result["outputs"][0]["values"]) == model.expected()[0]


def test_an_unload_undoes_one_load_and_a_stale_handle_stays_stale(ready):
    daemon = ready(1)
    first, second = Loaded(daemon.connect(), SMALL), Loaded(daemon.connect(), SMALL)
    assert len(daemon.call("model.list")["models"]) == 1
    daemon.call("model.unload", model=first.handle)
    second.run()
    daemon.call("model.unload", model=first.handle)
    assert Loaded(daemon.connect(), SMALL).handle != first.handle
    with refused("NOT_FOUND"):
        second.run()
    assert Loaded(daemon.restart().connect(), SMALL).handle != first.handle


def test_inputs_are_checked_against_the_model(ready):
    model = Loaded(ready(1).connect(), SMALL)
    good = model.encoded()[0]
    for inputs, words in [
        ([], "takes 1 input"),
        ([good | {"dtype": "int8"}], "must be uint8[1, 8, 8, 3], not int8"),
        ([good | {"shape": [1, 3, 8, 8]}], "must be uint8[1, 8, 8, 3]"),
        ([good | {"shape": [2**40, 2**40]}], "inputs"),
        ([{"dtype": "uint8", "shape": [1], "values": [256]}], "256"),
        ([7], "inputs"),
    ]:
        with refused("INVALID_ARGUMENT", words):
            model.run(inputs=inputs)
    model.run(inputs=[good | {"shape": [8, 8, 3]}])


def test_bad_models_are_refused_with_the_cause(simulate):
    connection = simulate(0, "--max-model-bytes", 100_000).connect()
    with refused("INVALID_ARGUMENT", "compile"):
        Loaded(connection, Model(edge_tpu_operators=0))
    with refused("RESOURCE_EXHAUSTED", "max-model-bytes"):
        Loaded(connection, Model(parameter_bytes=100_000))
    with refused("INVALID_ARGUMENT", "either"):
        connection.call("model.load")
    with refused("INVALID_ARGUMENT", "regular file"):
        connection.call("model.load", fds=[connection.socket.fileno()])
    described = Loaded(connection, Model(cpu_operators=["DEQUANTIZE"])).description
    assert described["cpu_operators"] == ["DEQUANTIZE"]


def test_descriptors_go_only_to_the_message_that_counts_them(daemon):
    connection = daemon.connect()
    with sealed_memfd(b"unclaimed") as stray:
        socket.send_fds(connection.socket, [b'{"jsonrpc":"2.0","method":"status"}\n'], [stray.fileno()])
    connection.write('{"jsonrpc":"2.0","id":0,"method":"memory.attach","fds":1}')
    with refused("INVALID_ARGUMENT", "0 descriptors came"):
        connection.result(0)


def test_tensors_travel_through_shared_memory_and_stay_until_released(ready):
    model = Loaded(ready(1).connect(), WIDE)
    connection = model.connection
    image = model.inputs()[0]
    with sealed_memfd(bytes(7) + image) as memfd:
        memory = connection.call("memory.attach", fds=[memfd.fileno()])["memory"]
    inputs = [{"dtype": "uint8", "shape": [1, 100, 100, 3], "memory": memory, "offset": 7}, model.encoded()[1]]
    outputs = connection.call("model.run", model=model.handle, inputs=inputs, encoding="shared")["outputs"]

    for seed in range(1, 5):
        model.run(seed)
    assert [map_pool(connection, each)[each["offset"] :][:50_000] for each in outputs] == model.expected()

    assert connection.call("memory.release", leases=[each["lease"] for each in outputs]) == {"released": 2}
    again = connection.call("model.run", model=model.handle, inputs=inputs, encoding="shared")["outputs"]
    assert (again[0]["memory"], again[0]["offset"]) == (outputs[0]["memory"], outputs[0]["offset"])

    with refused("INVALID_ARGUMENT", "do not fit"):
        model.run(inputs=[inputs[0] | {"offset": 8}, inputs[1]])


def test_a_result_is_the_next_run_s_input_within_its_lease(ready):
    model = Loaded(ready(1).connect(), Model(inputs=[Tensor((1, 64))], outputs=[Tensor((1, 64))]))
    [output] = model.connection.result(model.start(encoding="shared")[0])["outputs"]
    assert model.connection.call("model.run", model=model.handle, inputs=[output])["outputs"]
    with refused("INVALID_ARGUMENT", "reaches outside"):
        model.run(inputs=[output | {"offset": output["offset"] + 1}])
    model.connection.call("memory.release", leases=[output["lease"]])
    with refused("NOT_FOUND"):
        model.run(inputs=[output])


def test_a_client_cannot_write_or_resize_the_pool(ready):
    model = Loaded(ready(1).connect(), SMALL)
    [output] = model.connection.result(model.start(encoding="shared")[0])["outputs"]
    model.connection.call("memory.open", memory=output["memory"])
    with open(model.connection.descriptors.pop(), "r+b", buffering=0) as pool:
        for misdeed in lambda: pool.write(b"x"), lambda: pool.truncate(0), lambda: mmap.mmap(pool.fileno(), 0):
            with pytest.raises(PermissionError):
                misdeed()


def test_only_memory_that_cannot_shrink_is_attached(daemon, tmp_path):
    (tmp_path / "plain").write_bytes(bytes(4096))
    with open(tmp_path / "plain") as plain, sealed_memfd(b"x", fcntl.F_SEAL_GROW) as loose, sealed_memfd(b"") as empty:
        for file in plain, loose, empty:
            with refused("INVALID_ARGUMENT", "F_SEAL_SHRINK"):
                daemon.call("memory.attach", fds=[file.fileno()])


def test_another_user_sees_no_model_and_no_memory(ready, as_root):
    daemon = ready(1)
    model = Loaded(daemon.connect(), SMALL)
    [output] = model.connection.result(model.start(encoding="shared")[0])["outputs"]

    def call(method, code, **params):
        return daemon.tpuctl_json("call", method, json.dumps(params), code=code, **ORDINARY_USER)

    assert call("model.list", 0) == {"models": []}
    assert call("model.run", 1, model=model.handle, inputs=model.encoded())["data"]["status"] == "NOT_FOUND"
    assert call("memory.open", 1, memory=output["memory"])["data"]["status"] == "NOT_FOUND"
    assert call("memory.release", 0, leases=[output["lease"]]) == {"released": 0}


def test_a_model_expires_only_after_its_clients_have_gone(ready):
    daemon = ready(1, "--handle-expiry-seconds", 0.05)
    kept = Loaded(daemon.connect(), SMALL)
    Loaded(daemon.connect(), WIDE).connection.close()
    wait_until(lambda: [each["name"] for each in daemon.call("model.list")["models"]] == ["small"])
    kept.run()


def test_idle_models_make_room_and_models_in_use_do_not(simulate):
    daemon = simulate(0, "--max-user-memory-bytes", 2_500_000)
    models = [Model(f"m{i}", parameter_bytes=1_000_000) for i in range(2)]
    first = Loaded(daemon.connect(), models[0])
    with refused("RESOURCE_EXHAUSTED", "max-user-memory-bytes"):
        Loaded(first.connection, models[1])
    first.connection.close()
    wait_until(lambda: daemon.call("status")["clients"] == 1)
    Loaded(daemon.connect(), models[1])
    assert [each["name"] for each in daemon.call("model.list")["models"]] == ["m1"]


def test_the_python_example(ready, tmp_path):
    daemon = ready(1)
    model = Loaded(daemon.connect(), SMALL)
    (tmp_path / "input").write_bytes(model.inputs()[0])
    command = [sys.executable, SOURCE / "examples/run_model.py", SMALL.write(tmp_path), tmp_path / "input"]
    lines = subprocess.check_output(command, env=daemon.env, text=True).splitlines()
    assert lines == [f"{form}, on sim0: {model.expected()[0].hex()}" for form in ("inline", "shared")]

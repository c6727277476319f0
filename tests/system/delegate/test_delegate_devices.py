"""Which devices libedgetpu uses, and its settings."""

import contextlib
import json
import socketserver
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.in_process import SMALL, check, inferences, inputs_of


def test_the_device_option_counts_initialized_devices_and_then_holds(program, daemon):
    program.use(daemon).call("initialize", devices=["sim1", "sim2", "sim3"])
    for option in (":0", "usb:1", "usb:1"):
        check(program.load(SMALL, program.delegate(device=option, unknown="ignored")), SMALL)
    pinned = program.load(SMALL, program.delegate(device="usb:2"))
    daemon.call("shutdown", devices=["sim1"])
    check(pinned, SMALL)
    assert inferences(daemon) == [0, 1, 2, 1]

    program.set(start_timeout=0)
    with pytest.raises(ValueError, match="no device number 2: tpud has 2"):
        program.delegate(device="usb:2")


@pytest.mark.parametrize(
    "option", ["0", "USB", "usb:", "usb:-1", "usb:1x", ":" + "9" * 30, "/dev/apex_0", "pci", "pci:0"]
)
def test_a_device_that_can_never_be_is_refused_without_a_wait(program, make_daemon, option):
    program.use(make_daemon())
    with pytest.raises(ValueError, match="only USB sticks" if "pci" in option else "the option 'device' cannot be"):
        program.delegate(device=option)


@pytest.mark.parametrize("value", ["5s", "-1", "nan", "1e99"])
def test_a_bad_timeout_is_refused_by_name(program, make_daemon, value):
    program.use(make_daemon())
    program.set(invoke_timeout=value)
    with pytest.raises(ValueError, match=f"TPUD_INVOKE_TIMEOUT: '{value}' is not"):
        program.delegate()


def test_simulated_devices_are_refused(program, ready):
    program.use(ready(1))
    program.set(allow_simulated=0)
    with pytest.raises(ValueError, match="sim0 is simulated.*TPUD_ALLOW_SIMULATED=1"):
        program.delegate()


def test_a_daemon_that_comes_back_as_a_simulator_gives_no_result(program, coral):
    rig = program.use(coral(start="warm").initialize())
    interpreter = program.load(SMALL)
    rig.flags += ["--simulate", "1", "--auto-initialize"]
    rig.restart()
    with pytest.raises(RuntimeError, match="sim0 is simulated"):
        interpreter.invoke(*inputs_of(SMALL))
    assert interpreter.read(interpreter.outputs[0]) == bytes(10)


def test_a_simulated_result_is_refused_even_after_a_genuine_listing(program, make_daemon):
    """As when the daemon is restarted between the two."""
    tensor = {"name": "", "dtype": "uint8", "state": False}
    layers = {"inputs": [tensor | {"shape": [1, 8, 8, 3]}], "outputs": [tensor | {"shape": [1, 10]}]}
    stick = {"name": "tpu0", "location": "usb 2-1", "state": "ready", "adopted": True, "simulated": False}
    timing = {"queue_us": 0, "upload_us": 0, "device_us": 0}
    results = {
        "devices.list": {"devices": [stick]},
        "model.load": {"model": "m"} | layers,
        "model.run": {"device": "sim0", "simulated": True, "timing": timing},
    }

    class Answer(socketserver.StreamRequestHandler):
        def handle(self):
            for request in map(json.loads, self.rfile):
                reply = {"id": request["id"], "result": results.get(request["method"], {})}
                self.wfile.write(json.dumps(reply, separators=",:").encode() + b"\n")

    path = program.use(make_daemon()).socket
    with socketserver.UnixStreamServer(str(path), Answer) as server, ThreadPoolExecutor() as pool:
        pool.submit(server.serve_forever, 0.01)
        try:
            interpreter = program.load(SMALL)
            with contextlib.closing(interpreter), pytest.raises(RuntimeError, match="sim0 is simulated"):
                interpreter.invoke()
        finally:
            server.shutdown()

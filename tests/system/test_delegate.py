"""libedgetpu under a stand-in for the interpreter. tests/interop has it under the real ones."""

import contextlib
import ctypes
import json
import os
import signal
import socketserver
import struct
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from support.daemon import wait_until
from support.delegate import emulated_outputs, operator_of, share_through_outages, unless_sanitized
from support.inference import simulated_outputs
from support.interpreter import EDGE_TPU_CONTEXT, Interpreter, load_delegate, open_library, structure
from support.models import Model, Tensor, noise
from support.programs import LIBEDGETPU
from support.rpc import PATIENCE

pytestmark = unless_sanitized

SMALL = Model("small")
# Its tensors go through shared memory.
LARGE = Model("large", [Tensor((1, 32, 32, 3))], [Tensor((1, 2000))])
MANY = Model(
    "many",
    [Tensor((1, 5, 5, 3)), Tensor((1, 7), "int8"), Tensor((1, 2000))],
    [Tensor((1, 3, 5, 2), "int16", tiles=(2, 2)), Tensor((1, 1500)), Tensor((1, 4), "int8")],
)
PCI, USB = range(2)


class Program:
    """This process, as a user of the library."""

    def __init__(self, monkeypatch, cleanup):
        self.library = open_library(LIBEDGETPU)
        self._monkeypatch, self._cleanup = monkeypatch, cleanup

    def set(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(f"TPUD_{name.upper()}", str(value))

    def use(self, daemon):
        self.set(socket=daemon.socket, start_timeout=PATIENCE, invoke_timeout=PATIENCE)
        self.set(allow_simulated=int("--simulate" in daemon.flags))
        return daemon

    def delegate(self, **options):
        address = load_delegate(self.library, **options)
        self._cleanup.callback(self.library.tflite_plugin_destroy_delegate, address)
        return address

    def blank(self, model, **options):
        return self._cleanup.enter_context(contextlib.closing(Interpreter(*operator_of(model), **options)))

    def load(self, model, delegate=None, **options):
        delegate = delegate or self.delegate()
        return self.blank(model, **options).apply(delegate).allocate()


@pytest.fixture
def program(monkeypatch):
    with contextlib.ExitStack() as cleanup:
        yield Program(monkeypatch, cleanup)


def inputs_of(model, seed=0):
    return [noise(f"{seed} {i}", tensor.size) for i, tensor in enumerate(model.inputs)]


def simulated(model, inputs):
    sizes = [layer.tensor.size for layer in model.output_layers()]
    return simulated_outputs(model.custom_options(), inputs, sizes)


def check(interpreter, model, seed=0):
    inputs = inputs_of(model, seed)
    assert interpreter.invoke(*inputs) == simulated(model, inputs)


def inferences(daemon):
    return [device["inferences"] for device in daemon.devices().values()]


def await_text(text):
    """It reads the file behind `capfd`, whose own readouterr() loses what is written while it runs."""
    wait_until(lambda: text.encode() in os.pread(2, 1 << 16, 0), f"the library to say {text!r}")


@contextlib.contextmanager
def forked(work):
    """A child does `work` during the block, and has to succeed."""
    if (child := os.fork()) == 0:
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    yield
    assert os.waitpid(child, 0)[1] == 0


def test_tensors_keep_the_operators_order_and_an_unread_output_is_skipped(program, coral):
    rig = program.use(coral(start="warm", mix_inputs=True).initialize())
    rig.emulator.add_model(MANY.write(rig.folder))
    inputs = inputs_of(MANY)
    expected = emulated_outputs(MANY, *inputs)
    whole = program.load(MANY)
    assert whole.invoke(*inputs) == expected
    assert [whole.read(index) for index in whole.inputs] == inputs
    assert program.load(MANY, unread=[1]).invoke(*inputs) == [expected[0], None, expected[2]]
    assert rig.stick.status()["caching_runs"] == 1


def test_a_batch_is_one_inference_for_each_row(program, ready):
    program.use(ready(2))
    interpreter = program.load(MANY)
    for rows in (3, 20, 1):
        for index, tensor in zip(interpreter.inputs, MANY.inputs, strict=True):
            interpreter.resize(index, (rows, *tensor.shape[1:]))
        interpreter.allocate()
        assert [interpreter.shape(i) for i in interpreter.outputs] == [(rows, *t.shape[1:]) for t in MANY.outputs]
        inputs = [inputs_of(MANY, row) for row in range(rows)]
        outputs = interpreter.invoke(*map(b"".join, zip(*inputs, strict=True)))
        assert outputs == list(map(b"".join, zip(*(simulated(MANY, row) for row in inputs), strict=True)))


@pytest.mark.parametrize(("model", "shape"), [(SMALL, (1, 16, 8, 3)), (SMALL, (0, 8, 8, 3)), (MANY, (2, 5, 5, 3))])
def test_any_other_resize_is_refused(program, ready, model, shape):
    program.use(ready(1))
    interpreter = program.load(model)
    interpreter.resize(interpreter.inputs[0], shape)
    with pytest.raises(RuntimeError, match=r"'t\\xff\d' is .* but the model was compiled for .*first dimension"):
        interpreter.allocate()


def test_state_is_carried_in_the_interpreters_tensor_across_a_restart(program, ready):
    daemon = program.use(ready(1))
    model = Model("stateful", [Tensor((1, 8)), Tensor((1, 20), "int8", state=True)])
    interpreter, state = program.load(model), bytes(20)
    for step in range(3):
        frame = noise(str(step), 8)
        output, state = simulated(model, [frame, state])
        assert interpreter.invoke(frame) == [output]
        assert interpreter.read(interpreter.inputs[1]) == state
        if step == 0:
            daemon.restart()


def test_the_outputs_of_early_compilers_are_narrowed(program, ready):
    program.use(ready(1))
    wide = Tensor((1, 16), scale=0.5, zero_point=10)
    model = Model("early", outputs=[replace(wide, device_dtype="float32"), replace(wide, device_dtype="uint16")])
    interpreter = program.load(model)
    for seed in range(20):
        inputs = inputs_of(model, seed)
        floats, shorts = simulated_outputs(model.custom_options(), inputs, [64, 32])
        scaled = [ctypes.c_float(x / wide.scale + wide.zero_point).value for x in struct.unpack("16f", floats)]
        expected = [bytes(int(max(0, min(x, 255))) for x in row) for row in (scaled, struct.unpack("16h", shorts))]
        assert interpreter.invoke(*inputs) == expected


@pytest.mark.parametrize("tensor_size", [104, 120])
def test_an_interpreter_with_another_layout_is_refused(program, ready, tensor_size):
    program.use(ready(1))
    with pytest.raises(RuntimeError, match="unsupported interpreter"):
        program.blank(MANY, tensor_size=tensor_size).apply(program.delegate())


def test_an_invoke_with_a_buffer_handle_fails_and_the_next_one_works(program, ready):
    program.use(ready(1))
    interpreter = program.load(SMALL)
    assert interpreter.external_contexts[EDGE_TPU_CONTEXT]
    interpreter.tensors[interpreter.inputs[0]].buffer_handle = 7
    with pytest.raises(RuntimeError, match="has a buffer handle"):
        check(interpreter, SMALL)
    interpreter.tensors[interpreter.inputs[0]].buffer_handle = -1
    check(interpreter, SMALL)


def test_a_model_that_cannot_run_is_refused_with_the_cause(program, ready, capfd):
    program.use(ready(1))
    with pytest.raises(RuntimeError, match="hints are incomplete.*Hint: ") as refusal:
        program.load(Model("incomplete", complete_hints=False))
    assert capfd.readouterr().err == str(refusal.value)

    options, inputs, outputs = operator_of(SMALL)
    for operator, cause in [
        ((b"<html>", inputs, outputs), "not a TensorFlow Lite model or an Edge TPU package"),
        ((options, inputs * 2, outputs), "has 2 inputs and 1 output, but was compiled with 1 and 1"),
        ((options, inputs, [outputs[0] | {"dtype": "int8"}]), r"is int8\[1, 10\], but"),
        ((options, inputs, [outputs[0] | {"dtype": "int64"}]), "a type that no Edge TPU takes"),
    ]:
        with contextlib.closing(Interpreter(*operator)) as interpreter, pytest.raises(RuntimeError, match=cause):
            interpreter.apply(program.delegate()).allocate()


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


def test_start_up_waits_for_the_daemon_and_then_for_a_device(program, make_daemon, capfd):
    daemon = program.use(make_daemon("--simulate", 1, "--sim-time-scale", 0))
    program.set(start_timeout=0)
    with pytest.raises(ValueError, match="gave up after 0 s: tpud is not running.*start it with"):
        program.delegate()

    program.use(daemon)
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(program.load, SMALL)
        await_text("waiting: tpud is not running")
        daemon.start()
        await_text("waiting: no device is ready: sim0 is off. Hint: run 'tpuctl initialize'")
        daemon.call("initialize")
        check(loading.result(), SMALL)


def test_no_permission_is_final_unless_the_daemon_is_just_coming_back(program, ready, capfd, as_root):
    daemon = program.use(ready(1))

    def as_a_stranger(work):
        os.setgroups([])
        os.setgid(65534)
        os.setuid(65534)
        work()

    def refused():
        with pytest.raises(ValueError, match=r"\(tpud\): no permission to open the socket"):
            program.delegate()

    with forked(lambda: as_a_stranger(refused)):
        pass
    daemon.stop()
    with forked(lambda: as_a_stranger(lambda: check(program.load(SMALL), SMALL))):
        await_text("waiting: tpud is not running")
        daemon.start()
        await_text("waiting: no permission")
        daemon.socket.chmod(0o666)


def test_an_invoke_gives_up_on_an_outage_that_lasts_and_works_after_it(program, ready):
    daemon = program.use(ready(1))
    program.set(invoke_timeout=1)
    interpreter = program.load(LARGE)

    def works_again():
        with contextlib.suppress(RuntimeError):
            return check(interpreter, LARGE) is None

    daemon.inject("sim0", "unplug")
    with pytest.raises(RuntimeError, match="gave up after 1 s: .*Hint: "):
        check(interpreter, LARGE)
    daemon.inject("sim0", "replug")
    wait_until(works_again)

    daemon.process.send_signal(signal.SIGSTOP)
    try:
        os.waitpid(daemon.process.pid, os.WUNTRACED)
        with pytest.raises(RuntimeError, match="gave up after 1 s: tpud did not answer"):
            check(interpreter, LARGE, seed=1)
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    wait_until(works_again)


def test_a_batch_that_is_interrupted_goes_on_from_where_it_was(program, ready):
    daemon = program.use(ready(1, scale=1))
    model = Model("stateful", [Tensor((1, 8)), Tensor((1, 20), state=True)])
    interpreter, rows = program.load(model), 1000
    for index in interpreter.inputs:
        interpreter.resize(index, (rows, *interpreter.shape(index)[1:]))
    frames = [noise(str(row), 8) for row in range(rows)]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(interpreter.allocate().invoke, b"".join(frames))
        wait_until(lambda: inferences(daemon)[0] > 20)
        daemon.restart(signal.SIGKILL)
        options = model.custom_options()
        assert running.result() == [b"".join(simulated_outputs(options, [f, bytes(20)], [10])[0] for f in frames)]


def test_threads_share_a_delegate(program, ready):
    program.use(ready(2))
    delegate = program.delegate()

    def work(model, first_seed):
        interpreter = program.load(model, delegate)
        for seed in range(first_seed, first_seed + 25):
            check(interpreter, model, seed)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [SMALL, LARGE, LARGE, MANY], range(0, 100, 25)))


@pytest.mark.parametrize("child_runs", [0, 30])
def test_a_forked_child_and_its_parent_do_not_disturb_each_other(program, ready, capfd, child_runs):
    program.use(ready(1))
    interpreter = program.load(LARGE)
    check(interpreter, LARGE)

    def child():
        for seed in range(child_runs):
            check(interpreter, LARGE, 100 + seed)
        interpreter.close()

    with forked(child):
        for seed in range(30):
            check(interpreter, LARGE, seed)
    check(interpreter, LARGE)
    assert capfd.readouterr().err == ""


def test_a_child_that_has_closed_its_descriptors_runs_and_keeps_its_own_files(program, ready):
    """As a program does that detaches itself after loading its model."""
    program.use(ready(1))
    interpreter = program.load(LARGE)
    check(interpreter, LARGE)

    def child():
        end = max(map(int, os.listdir("/proc/self/fd"))) + 1
        os.closerange(3, end)
        own = [os.open(os.devnull, os.O_RDONLY) for _ in range(3, end)]
        check(interpreter, LARGE, seed=1)
        interpreter.close()
        assert all(os.path.samestat(os.fstat(fd), os.stat(os.devnull)) for fd in own)

    with forked(child):
        pass


def test_three_programs_ride_out_a_replug_restarts_and_a_hang(coral):
    rig = coral(start="warm", mix_inputs=True, run_ms=5, trace=False).initialize()
    share_through_outages(rig, env={"TPUD_INVOKE_TIMEOUT": str(PATIENCE), "TPUD_START_TIMEOUT": str(PATIENCE)})


def test_the_c_interface(program, coral, capfd):
    rig = program.use(coral(start="warm", sticks=2, mix_inputs=True).initialize())
    rig.emulator.add_model(SMALL.write(rig.folder))
    library, count = program.library, ctypes.c_size_t()
    library.edgetpu_list_devices.restype = ctypes.POINTER(
        structure(16, type=(0, ctypes.c_int), path=(8, ctypes.c_char_p))
    )
    library.edgetpu_create_delegate.restype = ctypes.c_void_p
    library.edgetpu_version.restype = ctypes.c_char_p
    assert library.edgetpu_version().endswith(b"), RuntimeVersion(14)")

    array = library.edgetpu_list_devices(ctypes.byref(count))
    devices = [(each.type, each.path) for each in array[: count.value]]
    library.edgetpu_free_devices(array)
    assert devices == [(USB, b"/sys/bus/usb/devices/2-1"), (USB, b"/sys/bus/usb/devices/2-2")]

    option = (ctypes.c_char_p * 2)(b"Performance", b"Max")
    delegate = library.edgetpu_create_delegate(*devices[1], option, ctypes.c_size_t(1))
    assert "'Performance' is ignored" in capfd.readouterr().err
    with contextlib.closing(program.load(SMALL, delegate)) as interpreter:
        assert interpreter.invoke(*inputs_of(SMALL)) == emulated_outputs(SMALL, *inputs_of(SMALL))
    library.edgetpu_free_delegate(ctypes.c_void_p(delegate))
    assert inferences(rig) == [0, 1]

    program.set(start_timeout=0)
    assert not library.edgetpu_create_delegate(PCI, None, None, ctypes.c_size_t(0))
    assert not library.edgetpu_create_delegate(USB, b"/sys/bus/usb/devices/9-9", None, ctypes.c_size_t(0))
    rig.call("shutdown")
    assert not library.edgetpu_list_devices(ctypes.byref(count)) and count.value == 0
    assert "tpu0 is off" in capfd.readouterr().err


def test_the_operator_can_be_registered_in_place_of_a_delegate(program, ready):
    daemon = program.use(ready(2))
    register_custom_op = program.library._ZN7edgetpu16RegisterCustomOpEv
    register_custom_op.restype = ctypes.c_void_p
    interpreter = program.blank(MANY).register(register_custom_op())
    interpreter.external_contexts = program.load(SMALL, program.delegate(device=":1")).external_contexts
    check(interpreter.allocate(), MANY)
    assert inferences(daemon) == [0, 1]

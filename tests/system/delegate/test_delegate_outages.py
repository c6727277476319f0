"""libedgetpu through outages, threads and forks."""

import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.daemon import wait_until
from support.delegate import share_through_outages
from support.in_process import LARGE, MANY, SMALL, await_text, check, forked, inferences
from support.inference import simulated_outputs
from support.models import Model, Tensor, noise
from support.rpc import PATIENCE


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

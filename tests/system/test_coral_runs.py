"""Models of our own on emulated sticks, whose outputs depend on every input byte."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.daemon import wait_until
from support.emulated_outputs import emulated_outputs
from support.models import SAMPLES, Model, Tensor, fence, noise
from support.rpc import RpcError, refused
from support.usb_host import RemoteHost

MiB = 1 << 20
SAMPLE = {model.name: model for model in SAMPLES}


def fence_every_step(executable):
    executable[7][0] = [each for hint in executable[7][0] for each in (fence(), hint)][1:]


LAYOUTS = [
    *(SAMPLE[name] for name in ("classifier", "stand_alone", "scratch", "tiled", "sliced", "repeated", "stateful")),
    # No short packet ends these outputs, so a read that asks for too much never ends.
    Model("whole_packets", outputs=[Tensor((1, 3072)), Tensor((1, 1024)), Tensor((1, 40)), Tensor((1, 2048))]),
    # The output and the event can both be there while the driver still waits at a fence.
    Model("fenced", edit=fence_every_step),
]


def case(model, variant):
    """Inputs, and the right outputs for them."""
    inputs = [noise(f"{variant} {i}", tensor.size) for i, tensor in enumerate(model.inputs)]
    return inputs, emulated_outputs(model, *inputs)


def check_runs(rig, model, folder, variants=range(2)):
    loaded = rig.load(model.write(folder))
    for variant in variants:
        inputs, outputs = case(model, variant)
        assert rig.run(loaded, inputs) == outputs, model.name


@pytest.mark.parametrize("speed", [2, 3])
@pytest.mark.parametrize("habit", ["status", "early_event", "short_reads"], ids=["plain", "early_event", "short_reads"])
def test_every_layout_gives_the_right_result(coral, tmp_path, speed, habit):
    rig = coral(start="warm", speed=speed, mix_inputs=True, trace=False).initialize()
    getattr(rig.stick, habit)()
    for model in LAYOUTS:
        check_runs(rig, model, tmp_path)
    assert rig.devices()["tpu0"]["faults"] == 0


def test_large_payloads_are_cut_at_one_mebibyte(coral, tmp_path):
    rig = coral(start="warm", mix_inputs=True).initialize()
    large = Model(
        "large",
        inputs=[Tensor((1, MiB + 3), "int8")],
        outputs=[Tensor((1, 70_000))],
        parameter_bytes=MiB + 8,
        scratch_bytes=40_000,
    )
    check_runs(rig, large, tmp_path, variants=[0])
    assert max(line["len"] for line in rig.emulator.trace() if line["type"] == "bulk") == MiB


def test_a_run_waits_while_another_program_uses_up_the_memory_for_transfers(coral, tmp_path):
    rig = coral(sticks=2, start="warm", mix_inputs=True).start()
    with ThreadPoolExecutor() as background:
        other = RemoteHost(rig.env)
        try:
            other.open()
            other.claim()
            other.post(15 * MiB + MiB // 2)
            rig.call("initialize")
            run = background.submit(check_runs, rig, Model("large", parameter_bytes=MiB), tmp_path)
            wait_until(lambda: any(line.get("payload_len") == MiB for line in rig.emulator.trace()), "the upload")
            assert not run.done()
        finally:
            other.kill()
        run.result()
    assert rig.events(reason="transfer_failed") == []


def test_a_result_that_the_last_owner_left_unread_is_not_taken_for_ours(coral, tmp_path):
    rig = coral(start="interrupted", mix_inputs=True).initialize()
    check_runs(rig, SAMPLE["classifier"], tmp_path)
    assert rig.devices()["tpu0"]["faults"] == 0


@pytest.mark.parametrize(
    "fault",
    ["extra_bytes", "short_output", "stale_event", "notice fatal", *(f"fault error {n}" for n in (1, 4, 5))]
    + ["fault stall 2", "fault short 2"],
)
def test_a_fault_in_a_run_never_gives_a_wrong_result(coral, tmp_path, fault):
    rig = coral(start="warm", mix_inputs=True).initialize()
    model = SAMPLE["tiled"]
    loaded = rig.load(model.write(tmp_path))
    rig.run(loaded, case(model, "first")[0])

    verb, *arguments = fault.split()
    rig.emulator.command(verb, 0, *arguments)
    inputs, outputs = case(model, "during")
    try:
        assert rig.run(loaded, inputs) == outputs
    except RpcError as error:
        assert error.status == "UNAVAILABLE"

    rig.wait_for("tpu0", state="ready", faults=1)
    inputs, outputs = case(model, "after")
    assert rig.run(loaded, inputs) == outputs


def test_a_run_of_faults_makes_a_model_that_has_worked_unavailable_only_for_seconds(coral, tmp_path):
    rig = coral(start="warm", mix_inputs=True).initialize()
    model = SAMPLE["classifier"]
    loaded = rig.load(model.write(tmp_path))
    inputs, outputs = case(model, "any")
    rig.run(loaded, inputs)

    rig.stick.extra_bytes(5)
    with refused("UNAVAILABLE", "5 times in a row") as errors:
        rig.run(loaded, inputs)
    assert "cable" in errors[0].hint
    check_runs(rig, SAMPLE["other_classifier"], tmp_path)

    def works_again():
        try:
            return rig.run(loaded, inputs) == outputs
        except RpcError as error:
            assert error.status == "UNAVAILABLE"

    wait_until(works_again)

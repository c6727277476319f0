"""An emulated stick running models, well and badly."""

import pytest
from support.emulator import output_pattern, seed_of
from support.host_scripts import (
    ALONE,
    BRIEFLY,
    EVENT,
    INPUT,
    INSTRUCTIONS,
    LINKED,
    PARTNER,
    PLAIN,
    SCRATCH,
    cache,
    chunk,
    fails_with,
    feed,
    infer,
)
from support.models import EXECUTION_ONLY


def test_models_compiled_together_share_the_cache(emulator, started):
    cache(started, PLAIN)
    cache(started, PARTNER)
    outputs = [infer(started, model) for model in (PLAIN, PARTNER, PLAIN)]
    assert outputs == [output_pattern(3000, number) for number in range(3)]
    assert outputs[0][:4].hex() == "9e3cda78"
    status = emulator.stick.status()
    assert (status["inferences"], status["caching_runs"]) == (3, 2)


def test_outputs_can_follow_the_inputs(emulator, started):
    emulator.stick.mix_inputs()
    emulator.stick.run_ms(2)
    for data in (bytes(64), bytes(63) + b"\1"):
        assert infer(started, ALONE, data) == output_pattern(3000, seed_of(data))


def test_scratch_comes_back_and_the_pattern_runs_on(started):
    cache(started, SCRATCH)
    feed(started, SCRATCH)
    scratch = started.bulk_in(0x81, 1024)
    started.send(INSTRUCTIONS, chunk(SCRATCH, EXECUTION_ONLY, 1))
    started.send(INPUT, scratch)
    assert scratch + started.bulk_in(0x81, 4096) == output_pattern(3512)


def test_link_fields_may_hold_anything(emulator, started):
    cache(started, LINKED)
    instructions = chunk(LINKED, EXECUTION_ONLY)
    started.send(INSTRUCTIONS, instructions[:8] + (1234).to_bytes(4, "little") + instructions[12:])
    assert emulator.trace()[-1]["links"] == [[64, 1234]]


def test_a_hang_lasts_until_the_core_has_slept(emulator, started):
    emulator.stick.hang()
    feed(started, ALONE)
    with fails_with("TIMEOUT"):
        started.bulk_in(0x81, 4096, BRIEFLY)
    started.sleep()
    started.start()
    assert infer(started, ALONE) == output_pattern(3000)


@pytest.mark.parametrize(("fault", "size"), [("extra_bytes", 3008), ("short_output", 2992)])
def test_one_output_can_have_the_wrong_size(emulator, started, fault, size):
    emulator.command(fault, 0)
    assert [len(infer(started, ALONE)) for _ in range(2)] == [size, 3000]


def test_the_event_can_overtake_an_output_in_pieces(emulator, started):
    feed(started, ALONE)
    with fails_with("TIMEOUT"):
        started.bulk_in(0x82, 16, BRIEFLY)
    started.reset()
    emulator.stick.early_event()
    emulator.stick.short_reads()
    feed(started, ALONE)
    assert started.bulk_in(0x82, 16) == EVENT
    pieces = [started.bulk_in(0x81, 4096) for _ in range(3)]
    assert b"".join(pieces) == output_pattern(3000)


def test_a_read_that_ends_inside_a_packet_overflows(started):
    feed(started, ALONE)
    with fails_with("OVERFLOW"):
        started.bulk_in(0x81, 1000)


def test_leftovers_outlast_sleep(emulator, new_host):
    emulator.stick.replug("interrupted")
    host = new_host()
    host.open()
    host.sleep()
    host.start()
    assert (len(host.bulk_in(0x81, 1024)), host.bulk_in(0x82, 16)) == (1008, EVENT)
    assert infer(host, ALONE) == output_pattern(3000)

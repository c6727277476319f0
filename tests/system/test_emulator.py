"""The emulator judges the driver, so here it is judged itself: by stock tools, and by hosts that misbehave."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
import usb1
from support import models
from support.daemon import wait_until
from support.emulator import FIRMWARE, Emulator, EmulatorError, output_pattern, seed_of
from support.models import CACHING, EXECUTION_ONLY, STAND_ALONE, Model, Tensor, noise
from support.programs import EMULATOR, SHARED
from support.usb_host import POWER, TILE_CONFIG, RemoteHost, UsbError

RECORDINGS = SHARED / "coral/traces"
CHIP_ID = 0x1A000
EVENT = bytes(12) + b"\x04" + bytes(3)
INSTRUCTIONS, INPUT, PARAMETERS = range(3)
# How long to wait for a transfer that must never end.
BRIEFLY = 20


def add_link_field(executable):
    executable[5][0][1] = [{0: {0: models.i16(models.INPUT)}, 1: models.i32(64)}]


SHAPES = {"inputs": [Tensor((1, 64))], "outputs": [Tensor((1, 3000))]}
PLAIN = Model("plain", **SHAPES, token=1)
PARTNER = Model("partner", **SHAPES, token=1)
RIVAL = Model("rival", **SHAPES, token=2)
ALONE = Model("alone", **SHAPES, cached=False)
SCRATCH = Model("scratch", **SHAPES, scratch_bytes=512)
LINKED = Model("linked", **SHAPES, edit=add_link_field)


def fails_with(error):
    return pytest.raises(UsbError, match=f"^{error}$")


@pytest.fixture(scope="module")
def model_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return [model.write(folder) for model in (PLAIN, PARTNER, RIVAL, ALONE, SCRATCH, LINKED)]


@pytest.fixture
def emulator(model_files):
    with Emulator(EMULATOR, start="warm", models=model_files) as emulator:
        yield emulator


@pytest.fixture
def new_host(emulator):
    with contextlib.ExitStack() as stack:

        def start():
            host = RemoteHost(emulator.env)
            stack.callback(host.kill)
            return host

        yield start


@pytest.fixture
def host(new_host):
    host = new_host()
    host.open()
    return host


@pytest.fixture
def started(host):
    host.start()
    return host


def chunk(model, role, number=0):
    return noise(f"{model!r} {role} {number}", 256)


def parameters(model):
    return noise(repr(model), model.parameter_bytes)


def cache(host, model):
    host.send(INSTRUCTIONS, chunk(model, CACHING))
    host.send(PARAMETERS, parameters(model))
    assert host.bulk_in(0x82, 16) == EVENT


def feed(host, model, data=bytes(64)):
    host.send(INSTRUCTIONS, chunk(model, EXECUTION_ONLY if model.cached else STAND_ALONE))
    if not model.cached:
        host.send(PARAMETERS, parameters(model))
    host.send(INPUT, data)


def infer(host, model, data=bytes(64)):
    feed(host, model, data)
    output = host.bulk_in(0x81, 4096)
    assert host.bulk_in(0x82, 16) == EVENT
    return output


# The program


def emulate(*arguments):
    return subprocess.run([EMULATOR, *arguments], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(("speed", "packet"), [("2", "512 bytes"), ("3", "1024 bytes")])
def test_lsusb_accepts_the_stick(speed, packet):
    result = emulate("--start", "warm", "--speed", speed, "--", "lsusb", "-v", "-d", "18d1:9302")
    assert result.returncode == 0
    assert (result.stdout.count(packet), result.stdout.count("Endpoint Descriptor:")) == (5, 6)
    assert "SuperSpeed USB Device Capability" in result.stdout
    assert "Couldn't open" not in result.stderr


def test_dfu_util_lists_each_bootloader():
    result = emulate("--sticks", "2", "--", "dfu-util", "-l")
    assert (result.returncode, result.stdout.count("Found DFU: [1a6e:089a]")) == (0, 2)


def test_dfu_util_can_load_the_firmware(emulator):
    emulator.stick.replug()
    emulator.run("dfu-util", "-d", "1a6e:089a", "-D", emulator.firmware, "-R")
    assert emulator.stick.status()["id"] == "18d1:9302"


def test_exits_as_its_command_does():
    assert emulate("--", "sh", "-c", "exit 7").returncode == 7


def test_passes_signals_on():
    script = "trap 'exit 3' TERM; echo; read -r never"
    with subprocess.Popen([EMULATOR, "--", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGTERM)
        assert child.wait(timeout=60) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--start", "hot", "--", "true"], "not one of dfu, warm"),
        (["--speed", "1", "--", "true"], "--speed"),
        (["--model", os.devnull, "--", "true"], "cannot load the model"),
        (["--do", "explode 0", "--", "true"], "there is no command"),
        (["--", "/no/such/program"], "cannot start"),
        ([], "no command"),
    ],
)
def test_says_why_it_cannot_start(arguments, cause):
    result = emulate(*arguments)
    assert result.returncode == 125
    assert cause in result.stderr


# Rules


def send_changed_scratch(host):
    cache(host, SCRATCH)
    feed(host, SCRATCH)
    scratch = host.bulk_in(0x81, 1024)
    host.send(INSTRUCTIONS, chunk(SCRATCH, EXECUTION_ONLY, 1))
    host.send(INPUT, scratch[::-1])


def steps(*actions):
    return lambda host: [action(host) for action in actions]


def call(method, *arguments, **options):
    return lambda host: getattr(host, method)(*arguments, **options)


def using(function, model):
    return lambda host: function(host, model)


START = call("start")
HEADER = (256).to_bytes(8, "little")
CACHED = steps(START, using(cache, PLAIN))
UNCACHED = "parameters are not cached"

# For each offence: where the stick starts, what the host does, and the complaint.
OFFENCES = {
    "register in bootloader": ("dfu", call("read", CHIP_ID), "in its bootloader"),
    "block skipped": ("dfu", steps(call("block", 0, b"a"), call("block", 2, b"b")), "block 2 is out of order"),
    "download restarted": ("halfway", call("block", 0, b"a"), "block 0 is out of order"),
    "block too large": ("dfu", call("block", 0, bytes(257)), "has 257 bytes"),
    "no status": ("dfu", steps(call("control", 0x21, 1, 0, 0, b"a"), call("block", 1, b"b")), "status request must"),
    "wrong image": ("dfu", steps(call("download", b"other"), call("reset")), "not the known firmware"),
    "download in firmware": ("warm", call("block", 0, b"a"), "while the firmware was running"),
    "unknown address": ("warm", call("read", 0x1A004), "no register at 0x1a004"),
    "wide access": ("warm", call("read", CHIP_ID, 8), "wrong width, 64"),
    "narrow access": ("abandoned", call("read", TILE_CONFIG, 4), "wrong width, 32"),
    "core asleep": ("warm", call("read", TILE_CONFIG), "before the power state"),
    "wake not polled": (
        "warm",
        steps(call("modify", POWER, 3 << 22, 2 << 22), call("read", TILE_CONFIG)),
        "before the power state",
    ),
    "tiles not polled": (
        "warm",
        steps(call("wake"), call("write", TILE_CONFIG, 0x7F), call("write", 0x400C0, 1)),
        "before tileconfig0",
    ),
    "other fields": ("warm", call("write", 0x1A30C, 0), "changes other fields, bits 0xf0059"),
    "run control missing": (
        "warm",
        steps(call("start", leave_out=0x40210), call("bulk_out", HEADER)),
        "before ringBusProducerRunControl",
    ),
    "wrong piece size": ("warm", steps(call("start", 0x20), call("bulk_out", HEADER)), "before outfeed_chunk_length"),
    "unused endpoint": ("warm", steps(START, call("bulk_out", HEADER, 2)), "multi-endpoint"),
    "header with data": ("warm", steps(START, call("bulk_out", HEADER + chunk(PLAIN, CACHING))), "must be alone"),
    "unknown model": ("warm", steps(START, call("send", INSTRUCTIONS, bytes(16))), "no model"),
    "payload too long": (
        "warm",
        steps(START, call("bulk_out", HEADER), call("bulk_out", bytes(264))),
        "past the end of its payload",
    ),
    "wrong instructions": (
        "warm",
        steps(START, call("send", INSTRUCTIONS, bytes(256))),
        "instructions bytes of hint 0",
    ),
    "wrong tag": (
        "warm",
        steps(START, call("send", INSTRUCTIONS, chunk(PLAIN, CACHING)), call("send", INPUT, parameters(PLAIN))),
        "has tag 1 and length 4096, but",
    ),
    "wrong length": ("warm", steps(CACHED, lambda host: feed(host, PLAIN, bytes(56))), "length 56, but"),
    "wrong parameters": (
        "warm",
        steps(START, call("send", INSTRUCTIONS, chunk(PLAIN, CACHING)), call("send", PARAMETERS, parameters(RIVAL))),
        "parameter bytes of hint 1",
    ),
    "output unread": ("warm", steps(CACHED, using(feed, PLAIN), using(feed, PLAIN)), "output was waiting"),
    "never cached": ("warm", steps(START, using(feed, PLAIN)), UNCACHED),
    "only the token cached": ("warm", steps(CACHED, using(feed, PARTNER)), UNCACHED),
    "evicted by a token": ("warm", steps(CACHED, using(cache, RIVAL), using(feed, PLAIN)), UNCACHED),
    "evicted by a stand-alone": ("warm", steps(CACHED, using(infer, ALONE), using(feed, PLAIN)), UNCACHED),
    "evicted by sleep": ("warm", steps(CACHED, call("sleep"), START, using(feed, PLAIN)), UNCACHED),
    "evicted by a reset": ("warm", steps(CACHED, call("reset"), using(feed, PLAIN)), UNCACHED),
    "scratch changed": ("warm", steps(START, send_changed_scratch), "scratch bytes"),
}


@pytest.mark.parametrize("offence", OFFENCES)
def test_a_broken_rule_fails_the_emulator(offence, model_files, capfd):
    start, misbehave, complaint = OFFENCES[offence]
    emulator = Emulator(EMULATOR, start=start, models=model_files)
    host = RemoteHost(emulator.env)
    try:
        host.open()
        with contextlib.nullcontext() if offence == "wrong image" else fails_with("PIPE"):
            misbehave(host)
        (violation,) = emulator.violations()
    finally:
        host.kill()
        status = emulator.close()
    assert complaint in violation
    assert status == 99
    assert violation in capfd.readouterr().err


@pytest.mark.skipif(not RECORDINGS.is_dir(), reason="the recordings of libedgetpu are not beside the checkout")
@pytest.mark.parametrize(
    ("recording", "start", "speed"),
    [
        ("open_cold", "dfu", 3),
        ("open_cold_usb2", "dfu", 2),
        ("open_warm_low", "warm", 3),
        ("open_warm_abandoned", "abandoned", 3),
    ],
)
def test_libedgetpu_breaks_no_rule_and_reads_what_it_recorded(emulator, new_host, recording, start, speed):
    emulator.stick.replug(start, speed=speed)
    host = new_host()
    host.open()
    if start == "dfu":
        host.download(FIRMWARE)
    with contextlib.suppress(UsbError):
        host.reset()
    host.open(0x9302)

    def accesses(lines):
        # The recordings have no fuse revision in the chip's id.
        return [line | {"seq": 0, "stick": 0} for line in lines if line.get("name") not in (None, "omc0_00")]

    recorded = accesses(map(json.loads, (RECORDINGS / f"{recording}.jsonl").read_text().splitlines()))
    for line in recorded:
        if line["dir"] == "in":
            host.read(int(line["reg"], 16))
        else:
            host.write(int(line["reg"], 16), int(line["value"], 16))
    assert len(recorded) > 80
    assert accesses(emulator.trace()) == recorded


# The kernel's side


def test_firmware_starts_under_a_new_id_and_address(emulator, new_host):
    emulator.stick.replug("halfway")
    host = new_host()
    address = host.open()
    host.reset()
    assert host.download(FIRMWARE) == [5] * 43 + [2]
    assert host.control(0xA1, 2, 0, 0, 256) == FIRMWARE[:256]
    # Another libusb program must not take the first one's udev events.
    assert new_host().open() == address
    with fails_with("NOT_FOUND"):
        host.reset()
    assert host.open(0x9302) != address
    assert host.read(CHIP_ID) & 0xFFFF == 0x089A


def test_firmware_does_not_start_without_the_empty_block(emulator, new_host):
    emulator.stick.replug()
    host = new_host()
    host.open()
    for number in range(43):
        host.block(number, FIRMWARE[256 * number :][:256])
    host.reset()
    assert emulator.stick.status()["mode"] == "bootloader"


def test_detach_leads_back_to_the_bootloader(emulator, host):
    host.control(0x21, 0, 100, 0, b"")
    with fails_with("NOT_FOUND"):
        host.reset()
    host.open(0x089A)
    assert emulator.stick.status()["resets"] == 1


def test_listing_devices_leaves_no_trace(emulator):
    emulator.stick.replug(port="4.2", speed=2)
    assert "1a6e:089a" in emulator.run("lsusb").stdout
    assert emulator.run("cat", "/sys/bus/usb/devices/1-4.2/speed").stdout == "480\n"
    assert emulator.trace() == []


def test_a_claim_excludes_others_until_its_process_dies(emulator, host, new_host):
    def driver():
        return Path(emulator.run("readlink", "/sys/bus/usb/devices/2-1:1.0/driver").stdout.strip()).name

    other = new_host()
    other.open()
    host.claim()
    assert driver() == "usbfs"
    with fails_with("BUSY"):
        other.claim()
    assert other.read(CHIP_ID) != 0
    host.kill()
    wait_until(lambda: driver() == "")
    other.claim()
    other.close()
    assert not emulator.stick.status()["claimed"]


def test_a_foreign_program_can_take_the_stick(emulator, host):
    host.post(1024)
    with pytest.raises(EmulatorError, match="already claimed"):
        emulator.stick.foreign("claim")
    assert emulator.stick.foreign("take")["resets"] == 0
    assert host.collect() == [usb1.TRANSFER_NO_DEVICE]
    with fails_with("BUSY"):
        host.claim()
    emulator.stick.foreign("release")
    host.claim()


def test_a_program_may_wrap_its_own_descriptor(emulator, new_host):
    assert new_host().read_through_own_descriptor(emulator.stick.status()["node"], CHIP_ID) & 0xFFFF == 0x089A


def test_transfers_in_flight_are_limited(host):
    for _ in range(15):
        host.post(1 << 20)
    with fails_with("NO_MEM"):
        host.post(1 << 20)


def test_a_node_can_be_absent_denied_or_failing(emulator, new_host):
    host = new_host()
    emulator.stick.node("denied")
    with fails_with("ACCESS"):
        host.open()
    emulator.stick.node("present")
    emulator.stick.fail_opens(2)
    for _ in range(2):
        with fails_with("IO"):
            host.open()
    host.open()
    emulator.stick.node("absent")
    with fails_with("NO_DEVICE"):
        host.open()


# Faults


@pytest.mark.parametrize(
    ("fault", "error"), [("stall", "PIPE"), ("timeout", "TIMEOUT"), ("error", "IO"), ("unplug", "NO_DEVICE")]
)
def test_a_fault_strikes_the_chosen_transfer(emulator, host, fault, error):
    emulator.stick.fault(fault, 2)
    host.read(CHIP_ID)
    with fails_with(error):
        host.read(CHIP_ID, timeout=BRIEFLY if fault == "timeout" else 0)
    status = emulator.stick.status()
    assert (status["transfers"], status["faults_armed"], status["attached"]) == (2, 0, fault != "unplug")


def test_a_short_reply_has_half_its_bytes(emulator, host):
    emulator.stick.fault("short")
    assert (host.read(CHIP_ID), host.read(CHIP_ID)) == (0x089A, 0x0219089A)


def test_a_stalled_endpoint_stays_halted_until_cleared(emulator, host):
    emulator.stick.fault("stall")
    emulator.stick.stale_event()
    for _ in range(2):
        with fails_with("PIPE"):
            host.bulk_in(0x82, 16)
    host.clear_halt(0x82)
    assert host.bulk_in(0x82, 16) == EVENT


@pytest.mark.parametrize(
    ("command", "status"), [("fail_idle", usb1.TRANSFER_ERROR), ("unplug", usb1.TRANSFER_NO_DEVICE)]
)
def test_a_waiting_read_can_fail(emulator, host, command, status):
    host.post(1024)
    emulator.command(command, 0)
    assert host.collect() == [status]


def test_a_reset_knocks_a_wedged_stick_off_the_bus(emulator, host):
    emulator.stick.wedge()
    with fails_with("TIMEOUT"):
        host.read(CHIP_ID, timeout=BRIEFLY)
    with fails_with("NOT_FOUND"):
        host.reset()
    assert "18d1" not in emulator.run("lsusb").stdout
    emulator.stick.replug()
    host.open(0x089A)
    assert host.block(0, b"a") == 5


def test_the_sensor_reads_only_once_it_is_on(emulator, host):
    def reading():
        return host.read(0x1A0DC) >> 16 & 0x3FF

    emulator.stick.temperature(84.8)
    for address, bits in [(0x1A0D0, 0x80), (0x1A0D8, 7), (0x1A0DC, 1)]:
        assert reading() == 1023
        host.modify(address, 0, bits)
    assert reading() == 325
    emulator.stick.temperature("dead")
    assert reading() == 1023


def test_a_notice_comes_with_a_flag_to_clear(emulator, started):
    emulator.stick.notice("thermal_warning")
    assert (started.notice(), started.read(0x1A0DC) >> 30) == (1 << 4, 2)
    started.modify(0x1A0DC, 0, 1 << 29)
    assert started.read(0x1A0DC) >> 30 == 0


def test_registers_can_be_slow_and_have_unknown_bits(emulator, host):
    known = host.read(0x1A30C)
    emulator.stick.slow_polls(3)
    emulator.stick.unknown_bits()
    assert (host.wake(), host.sleep()) == (4, 4)
    assert host.read(0x1A30C) != known


# Models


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

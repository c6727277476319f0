"""Scripted faults, as a host sees them."""

import pytest
import usb1
from support.host_scripts import (
    BRIEFLY,
    CHIP_ID,
    EVENT,
    fails_with,
)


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

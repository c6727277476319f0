"""The kernel's side of an emulated stick: enumeration, claims and device nodes."""

from pathlib import Path

import pytest
import usb1
from support.daemon import wait_until
from support.emulator import FIRMWARE, EmulatorError
from support.host_scripts import (
    CHIP_ID,
    fails_with,
)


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

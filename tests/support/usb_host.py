"""A libusb program that does whatever a test tells it to, right or wrong, to try the emulator itself.

It must run inside the testbed, so `RemoteHost` starts this file as a process and forwards calls to its `Host`.
"""

import contextlib
import ctypes
import os
import pickle
import subprocess
import sys
import time

import usb1

PATIENCE_MS = 30_000
POWER, TILE_CONFIG = 0x1A318, 0x48788
SCALAR_CONTROLS = [0x44018, 0x44158, 0x44198, 0x441D8, 0x44218]
TILE_CONTROLS = [0x400C0, 0x40150, 0x40110, 0x40250, 0x40298, 0x402E0, 0x40328, 0x40190, 0x401D0, 0x40210]


class Host:
    def __init__(self):
        self.context = usb1.USBContext().open()
        self.handle = None
        self.posted = []

    def open(self, product=None):
        """Waits for a stick, which libusb learns of only through udev's events."""
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while time.monotonic() < deadline:
            for device in self.context.getDeviceList():
                if device.getProductID() in ([product] if product else [0x089A, 0x9302]):
                    self.handle = device.open()
                    return device.getDeviceAddress()
            self.context.handleEventsTimeout(0.01)
        raise TimeoutError("no stick appeared")

    def close(self):
        self.handle.close()

    def claim(self):
        self.handle.claimInterface(0)

    def reset(self):
        self.handle.resetDevice()

    def clear_halt(self, endpoint):
        self.handle.clearHalt(endpoint)

    def control(self, request_type, request, value, index, data_or_length, timeout=PATIENCE_MS):
        if request_type & 0x80:
            return bytes(self.handle.controlRead(request_type, request, value, index, data_or_length, timeout))
        return self.handle.controlWrite(request_type, request, value, index, data_or_length, timeout)

    def block(self, number, data):
        self.control(0x21, 1, number, 0, data)
        return self.control(0xA1, 3, 0, 0, 6)[4]

    def download(self, image):
        """Returns the DFU state after each block."""
        blocks = [image[at : at + 256] for at in range(0, len(image), 256)]
        return [self.block(number, data) for number, data in enumerate([*blocks, b""])]

    def read(self, address, width=None, timeout=PATIENCE_MS):
        width = width or (8 if address >= 0x40000 else 4)
        reply = self.control(0xC0, int(width == 4), address & 0xFFFF, address >> 16, width, timeout)
        return int.from_bytes(reply, "little")

    def write(self, address, value):
        width = 8 if address >= 0x40000 else 4
        self.control(0x40, int(width == 4), address & 0xFFFF, address >> 16, value.to_bytes(width, "little"))

    def modify(self, address, mask, value):
        self.write(address, self.read(address) & ~mask | value)

    def poll(self, address, mask, value):
        """Returns how many reads it took."""
        return next(reads for reads in range(1, 100) if self.read(address) & mask == value)

    def sleep(self):
        self.modify(POWER, 3 << 22, 3 << 22)
        return self.poll(POWER, 3 << 8, 2 << 8)

    def wake(self):
        self.modify(POWER, 3 << 22, 2 << 22)
        return self.poll(POWER, 3 << 8, 0)

    def start(self, chunk_length=0x80, leave_out=None):
        self.wake()
        self.write(TILE_CONFIG, 0x7F)
        self.poll(TILE_CONFIG, 0x7F, 0x7F)
        writes = {0x4C148: 0xF0, 0x4C160: 0, 0x4C058: chunk_length} | dict.fromkeys(SCALAR_CONTROLS + TILE_CONTROLS, 1)
        for address, value in writes.items():
            if address != leave_out:
                self.write(address, value)

    def bulk_out(self, data, endpoint=1):
        self.handle.bulkWrite(endpoint, data, PATIENCE_MS)

    def send(self, tag, payload):
        self.bulk_out(len(payload).to_bytes(4, "little") + bytes([tag, 0, 0, 0]))
        self.bulk_out(payload)

    def bulk_in(self, endpoint, size, timeout=PATIENCE_MS):
        return bytes(self.handle.bulkRead(endpoint, size, timeout))

    def notice(self):
        return int.from_bytes(self.handle.interruptRead(0x83, 4, PATIENCE_MS), "little")

    def post(self, size):
        """Leaves a read waiting on 0x81."""
        transfer = self.handle.getTransfer()
        transfer.setBulk(0x81, size)
        transfer.submit()
        self.posted.append(transfer)

    def collect(self):
        """Waits for the posted reads, and returns their statuses."""
        while any(transfer.isSubmitted() for transfer in self.posted):
            self.context.handleEvents()
        return [transfer.getStatus() for transfer in self.posted]

    def read_through_own_descriptor(self, node, address):
        library, context, handle = ctypes.CDLL("libusb-1.0.so.0"), ctypes.c_void_p(), ctypes.c_void_p()
        assert library.libusb_init(ctypes.byref(context)) == 0
        descriptor = ctypes.c_ssize_t(os.open(node, os.O_RDWR))
        assert library.libusb_wrap_sys_device(context, descriptor, ctypes.byref(handle)) == 0
        reply = ctypes.create_string_buffer(4)
        assert library.libusb_control_transfer(handle, 0xC0, 1, address & 0xFFFF, address >> 16, reply, 4, 0) == 4
        return int.from_bytes(reply.raw, "little")


class UsbError(Exception):
    """Its message is libusb's name for the error, such as PIPE."""


class RemoteHost:
    def __init__(self, env):
        self._process = subprocess.Popen(
            [sys.executable, __file__], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )

    def __getattr__(self, method):
        def call(*arguments, **options):
            pickle.dump((method, arguments, options), self._process.stdin)
            self._process.stdin.flush()
            error, result = pickle.load(self._process.stdout)
            if error:
                raise UsbError(error)
            return result

        return call

    def kill(self):
        if self._process.returncode is None:
            self._process.kill()
            self._process.communicate()


def serve():
    host = Host()
    while True:
        method, arguments, options = pickle.load(sys.stdin.buffer)
        try:
            reply = None, getattr(host, method)(*arguments, **options)
        except usb1.USBError as error:
            reply = usb1.libusb1.libusb_error(error.value).removeprefix("LIBUSB_ERROR_"), None
        pickle.dump(reply, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with contextlib.suppress(EOFError):
        serve()

"""libedgetpu's other ways in: the C interface and the custom operator."""

import contextlib
import ctypes

from support.emulated_outputs import emulated_outputs
from support.in_process import MANY, SMALL, check, inferences, inputs_of
from support.interpreter import structure

PCI, USB = range(2)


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

"""Plays TensorFlow Lite's part towards a libedgetpu, for a graph of one Edge TPU operator.

It declares the structures by their offsets, apart from the library's headers, and is as awkward as the real
interpreters are. It needs only the standard library.
"""

import ctypes
import math
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p

# For each type: its size, and its number in an interpreter.
TYPES = {"float32": (4, 1), "int32": (4, 2), "uint8": (1, 3), "int64": (8, 4), "int16": (2, 7), "int8": (1, 9)}
EDGE_TPU_CONTEXT = 2

libc = ctypes.CDLL(None)
libc.free.argtypes = [c_void_p]


def structure(size, **fields):
    """Each field is (offset, type)."""
    laid_out, end = [], 0
    for name, (offset, kind) in [*fields.items(), ("end", (size, c_bool * 0))]:
        laid_out += [(f"before_{name}", c_bool * (offset - end)), (name, kind)]
        end = offset + ctypes.sizeof(kind)
    return type("Structure", (ctypes.Structure,), {"_fields_": laid_out})


def tensor_structure(size):
    return structure(
        size,
        type=(0, c_int),
        data=(8, c_void_p),
        dims=(16, c_void_p),
        scale=(24, c_float),
        zero_point=(28, c_int),
        bytes=(40, c_size_t),
        name=(56, c_char_p),
        buffer_handle=(72, c_int),
        is_variable=(77, c_bool),
    )


Step = CFUNCTYPE(c_int, c_void_p, c_void_p)
Node = structure(
    80,
    inputs=(0, c_void_p),
    outputs=(8, c_void_p),
    user_data=(32, c_void_p),
    options=(48, c_void_p),
    options_size=(56, c_int),
)
Registration = structure(
    88,
    init=(0, CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_size_t)),
    free=(8, CFUNCTYPE(None, c_void_p, c_void_p)),
    prepare=(16, Step),
    invoke=(24, Step),
    builtin_code=(40, c_int),
    custom_name=(48, c_char_p),
    later_additions=(64, c_int64 * 3),
)
DelegateStructure = structure(56, prepare=(8, Step), flags=(40, c_int64))
Context = structure(
    200,
    tensors_size=(0, c_size_t),
    get_execution_plan=(8, CFUNCTYPE(c_int, c_void_p, POINTER(c_void_p))),
    tensors=(16, c_void_p),
    resize_tensor=(32, CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)),
    report_error=(40, CFUNCTYPE(None, c_void_p, c_char_p, c_char_p)),
    get_node=(56, CFUNCTYPE(c_int, c_void_p, c_int, POINTER(c_void_p), POINTER(c_void_p))),
    replace_nodes=(64, CFUNCTYPE(c_int, c_void_p, Registration, c_void_p, c_void_p)),
    get_external_context=(80, CFUNCTYPE(c_void_p, c_void_p, c_int)),
    set_external_context=(88, CFUNCTYPE(None, c_void_p, c_int, c_void_p)),
)


def ints_at(address):
    return list((c_int * c_int.from_address(address).value).from_address(address + 4))


def open_library(name):
    library = ctypes.CDLL(str(name))
    library.tflite_plugin_create_delegate.restype = c_void_p
    library.tflite_plugin_destroy_delegate.argtypes = [c_void_p]
    return library


def load_delegate(library, **options):
    """The delegate's address. Raises ValueError with the library's text, as TensorFlow does."""
    said = []
    keys, values = ((c_char_p * len(options))(*map(str.encode, words)) for words in (options, options.values()))
    address = library.tflite_plugin_create_delegate(keys, values, len(options), CFUNCTYPE(None, c_char_p)(said.append))
    if not address:
        library.tflite_plugin_destroy_delegate(None)
        raise ValueError(b"".join(said).decode())
    return address


class Interpreter:
    """`inputs` and `outputs` are dictionaries of the fields of support.models.Tensor. Failures raise RuntimeError.

    `unread` lists the outputs that get no memory. A `tensor_size` other than 112 makes it an unknown interpreter.
    """

    def __init__(self, options, inputs, outputs, unread=(), tensor_size=112):
        self._kept, self._said, self._node = [], [], None
        self.external_contexts = {}
        self._described = [*inputs, *outputs][::-1]
        # The operator's order is the reverse of the indices', so sorted lists would mix its tensors up.
        indices = range(len(self._described))[::-1]
        self.inputs, self.outputs = list(indices[: len(inputs)]), list(indices[len(inputs) :])
        self._unread = [self.outputs[i] for i in unread]
        layout = tensor_structure(tensor_size) * len(indices)
        # A library learns that tensors are smaller than it thought only by reading one where it expects it.
        self.tensors = layout.from_buffer(bytearray(max(tensor_size, 112) * len(indices)))
        for index, (tensor, wanted) in enumerate(zip(self.tensors, self._described, strict=True)):
            tensor.type, tensor.name, tensor.buffer_handle = TYPES[wanted["dtype"]][1], b"t\xff%d" % index, -1
            tensor.scale, tensor.zero_point, tensor.is_variable = wanted["scale"], wanted["zero_point"], wanted["state"]
            self.resize(index, wanted["shape"])

        misaligned = self._keep(ctypes.create_string_buffer(b"." + options)) + 1
        operator = Node(inputs=self._ints(self.inputs), outputs=self._ints(self.outputs))
        operator.options, operator.options_size = misaligned, len(options)
        self._nodes = [
            (Node(), Registration(builtin_code=114)),
            (operator, Registration(builtin_code=32, custom_name=b"edgetpu-custom-op")),
            (Node(), Registration(builtin_code=32, custom_name=b"TFLite_Detection_PostProcess")),
        ]
        self._context = Context(tensors_size=len(indices), tensors=ctypes.addressof(self.tensors))
        for name, kind in Context._fields_:
            if hasattr(self, "_on_" + name):
                setattr(self._context, name, kind(getattr(self, "_on_" + name)))

    def apply(self, delegate):
        face = DelegateStructure.from_address(delegate)
        assert face.flags == 1
        self._check(face.prepare, delegate)
        assert self._replaced == [1] and not any(self._kernel.later_additions)
        return self

    def register(self, address):
        """In place of a delegate, as C++ programs do."""
        self._kernel = Registration.from_address(address)
        self._node = self._nodes[1][0]
        self._node.user_data = self._kernel.init(
            ctypes.byref(self._context), self._node.options, self._node.options_size
        )
        return self

    def resize(self, index, shape):
        tensor = self.tensors[index]
        tensor.dims, tensor.data = self._ints(shape), None
        tensor.bytes = math.prod(shape) * TYPES[self._described[index]["dtype"]][0]

    def shape(self, index):
        return tuple(ints_at(self.tensors[index].dims))

    def allocate(self):
        self._check(self._kernel.prepare, ctypes.byref(self._node))
        for index, tensor in enumerate(self.tensors):
            if index not in self._unread:
                tensor.data = self._keep(ctypes.create_string_buffer(tensor.bytes))
        return self

    def read(self, index):
        tensor = self.tensors[index]
        return ctypes.string_at(tensor.data, tensor.bytes) if tensor.data else None

    def invoke(self, *inputs):
        """Sets as many inputs as are given, and returns the outputs."""
        for index, data in zip(self.inputs, inputs, strict=False):
            assert len(data) == self.tensors[index].bytes
            ctypes.memmove(self.tensors[index].data, data, len(data))
        self._check(self._kernel.invoke, ctypes.byref(self._node))
        return [self.read(index) for index in self.outputs]

    def close(self):
        if self._node is not None:
            self._kernel.free(ctypes.byref(self._context), self._node.user_data)
            self._node = None

    def _keep(self, memory):
        self._kept.append(memory)
        return ctypes.addressof(memory)

    def _ints(self, items):
        return self._keep((c_int * (len(items) + 1))(len(items), *items))

    def _check(self, step, argument):
        self._said.clear()
        if step(ctypes.byref(self._context), argument) != 0:
            raise RuntimeError("".join(self._said))

    def _on_get_execution_plan(self, _, plan):
        plan[0] = self._ints(range(len(self._nodes)))
        return 0

    def _on_resize_tensor(self, _, tensor, dims):
        self.resize((tensor - self._context.tensors) // ctypes.sizeof(self.tensors[0]), ints_at(dims))
        libc.free(dims)
        return 0

    def _on_report_error(self, _, format, text):
        self._said.append((format % text).decode())

    def _on_get_node(self, _, index, node, registration):
        node[0], registration[0] = map(ctypes.addressof, self._nodes[index])
        return 0

    def _on_replace_nodes(self, context, registration, nodes, delegate):
        self._kernel, self._replaced = Registration.from_buffer_copy(registration), ints_at(nodes)
        outputs = sorted(set(self.outputs) - set(self._unread))
        self._node = Node(inputs=self._ints(sorted(self.inputs)), outputs=self._ints(outputs))
        params = (c_void_p * 4)(delegate, nodes, self._node.inputs, self._node.outputs)
        self._kernel.free(context, self._kernel.init(context, params, 0))
        self._node.user_data = self._kernel.init(context, params, 0)
        return 0

    def _on_get_external_context(self, _, kind):
        return self.external_contexts.get(kind)

    def _on_set_external_context(self, _, kind, address):
        self.external_contexts[kind] = address

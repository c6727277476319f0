"""A program that knows nothing of tpud. It invokes a model without a pause, and ends at the first wrong result.

Usage: invoker.py JOB, a pickle from support.delegate. Each line of input is echoed after one more round of the cases.
"""

import atexit
import pickle
import select
import sys

LIBRARY = "libedgetpu.so.1.0"


def with_tensorflow(path):
    import numpy
    import tensorflow as tf

    model = tf.lite.Interpreter(path, experimental_delegates=[tf.lite.experimental.load_delegate(LIBRARY)])
    model.allocate_tensors()
    (source,), (result,) = model.get_input_details(), model.get_output_details()

    def invoke(data):
        model.set_tensor(source["index"], numpy.frombuffer(data, source["dtype"]).reshape(source["shape"]))
        model.invoke()
        return [model.get_tensor(result["index"]).tobytes()]

    return invoke


def with_stand_in(operator):
    from interpreter import Interpreter, load_delegate, open_library

    library = open_library(LIBRARY)
    delegate = load_delegate(library)
    atexit.register(library.tflite_plugin_destroy_delegate, delegate)
    interpreter = Interpreter(*operator).apply(delegate).allocate()
    atexit.register(interpreter.close)
    return interpreter.invoke


def main():
    with open(sys.argv[1], "rb") as file:
        model, cases = pickle.load(file)
    invoke = with_tensorflow(model) if isinstance(model, str) else with_stand_in(model)
    while True:
        line = sys.stdin.readline() if select.select([sys.stdin], [], [], 0)[0] else None
        if line == "":
            return
        for data, expected in cases:
            assert invoke(data) == expected, "a wrong result"
        if line:
            print(line, end="", flush=True)


main()

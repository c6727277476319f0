"""Runs under TensorFlow's python. Answers each pickled (socket, function, arguments) with a result or an error."""

import os
import pickle
import sys

import numpy
import tensorflow as tf


def load(path, options=None):
    delegate = tf.lite.experimental.load_delegate("libedgetpu.so.1", options)
    model = tf.lite.Interpreter(path, experimental_delegates=[delegate])
    model.allocate_tensors()
    return model


def input_names(path):
    return [each["name"] for each in load(path).get_input_details()]


def run(path, invokes, options=None):
    """The size of the inputs sets the size of the batch."""
    model, results = load(path, options), []
    for inputs in invokes:
        arrays = {}
        for each in model.get_input_details():
            array = numpy.frombuffer(inputs[each["name"]], each["dtype"]).reshape(-1, *each["shape"][1:])
            arrays[each["index"]] = array
            if len(array) != each["shape"][0]:
                model.resize_tensor_input(each["index"], array.shape)
                model.allocate_tensors()
        for index, array in arrays.items():
            model.set_tensor(index, array)
        model.invoke()
        results.append({each["name"]: model.get_tensor(each["index"]).tobytes() for each in model.get_output_details()})
    return results


def main():
    while sys.stdin.buffer.peek():
        os.environ["TPUD_SOCKET"], function, arguments = pickle.load(sys.stdin.buffer)
        try:
            result = {"run": run, "input_names": input_names}[function](*arguments)
        except (RuntimeError, ValueError) as error:
            result = f"{type(error).__name__}: {error}"
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.flush()


main()

"""Times libedgetpu under the tests' stand-in for an interpreter. Usage: delegate_user.py LIBRARY OPERATOR

It prints the seconds from loading the library to the first result. Then, for each line of input, it invokes so many
times and prints the mean seconds, or how long it took to fail.
"""

import pickle
import sys
from pathlib import Path
from time import perf_counter

from support.interpreter import Interpreter, load_delegate, open_library

interpreter = Interpreter(*pickle.loads(Path(sys.argv[2]).read_bytes()))
began = perf_counter()
interpreter.apply(load_delegate(open_library(sys.argv[1]))).allocate().invoke()
print(perf_counter() - began, flush=True)

for count in map(int, sys.stdin):
    began = perf_counter()
    try:
        for _ in range(count):
            interpreter.invoke()
        print((perf_counter() - began) / count, flush=True)
    except RuntimeError:
        print("failed", perf_counter() - began, flush=True)

"""awkward.py SCENE: Python that a sample cannot wholly describe.

It spins until its input ends, so that kprof finds it. Then it plays the scene and ends.
"""

import ctypes
import select
import sys
import time


def spin():
    end = time.process_time() + 0.15
    while time.process_time() < end:
        sum(range(10000))


def wide():
    """More distinct frames, with longer names, than a sample has room for."""
    scope = {"call_0": spin}
    for number in range(1, 400):
        exec(compile(f"def call_{number}(): call_{number - 1}()", f"{number:0200}.py", "exec"),
             scope)
    scope["call_399"]()


def lengthy():
    """A table of lines that is too long to send, and must be read from the process."""
    scope = {"spin": spin}
    exec(compile("def long(x):\n" + "    y = x + x\n" * 4000 + "    spin()\n", "long.py", "exec"),
         scope)
    scope["long"](1)


def unreadable():
    """For a while, the running code's file name points at memory that is not there."""
    code = spin.__code__
    words = (ctypes.c_size_t * (code.__sizeof__() // 8)).from_address(id(code))
    index = list(words).index(id(code.co_filename))
    kept, words[index] = words[index], 4096
    spin()
    words[index] = kept


print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    sum(range(10000))
globals()[sys.argv[1]]()

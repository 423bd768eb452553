"""parked.py once|again FILE: parks threads in stacks of many kinds, for one wait or for many.

It writes Python's own backtrace of each thread to FILE, by the thread's name, and prints "ready".
"""

import asyncio
import contextlib
import functools
import json
import os
import sys
import threading
import time

NAP_SECONDS = {"once": 1000, "again": 0.01}[sys.argv[1]]
arrived = threading.Semaphore(0)


def park(*_):
    arrived.release()
    while True:
        time.sleep(NAP_SECONDS)


def decorated(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


class Order:
    def __init__(self):
        self.sum = self.total

    @property
    @decorated
    def total(self):
        return [sorted([number],
                       key=park) for number in range(1)]


def produce():
    yield from (park() for _ in range(1))


@contextlib.contextmanager
def managed():
    try:
        yield
    finally:
        sum(produce())


def unwinds():
    with managed():
        raise ValueError


async def inner():
    await asyncio.sleep(0)
    park()


async def outer():
    await inner()


def descend(depth):
    return descend(depth - 1) if depth else park()


class Crowded(threading.Thread):
    """So many attributes that they move to a dictionary of its own. It renames itself."""

    def run(self):
        for number in range(100):
            setattr(self, f"field_{number}", number)
        self.name = "renamed with many attributes"
        park()


def backtrace(frame):
    code = frame.f_code
    name = getattr(code, "co_qualname", code.co_name)
    callers = backtrace(frame.f_back) if frame.f_back else []
    return [*callers, f"{name} ({os.path.basename(code.co_filename)}:{frame.f_lineno})"]


def is_parked(frame):
    return frame.f_code is park.__code__ and frame.f_lineno == park.__code__.co_firstlineno + 3


threads = [Crowded(), *(threading.Thread(name=name, target=target) for name, target in [
    ("constructor and callback", Order), ("generators", unwinds), ("größe 函数", park),
    ("coroutines", lambda: asyncio.run(outer())), ("recursion", lambda: descend(150))])]
for thread in threads:
    thread.start()
    arrived.acquire()
while not all(is_parked(sys._current_frames()[thread.ident]) for thread in threads):
    time.sleep(0.001)
with open(sys.argv[2], "w", encoding="ascii") as out:
    json.dump({thread.name: backtrace(sys._current_frames()[thread.ident]) for thread in threads},
              out)
print("ready", flush=True)

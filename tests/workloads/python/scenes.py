"""scenes.py SECONDS SCENE...: runs each scene for that much CPU time.

It prints "ready" first. A line that ends in a comment "at NAME" is one that tests look for.
"""

import _thread
import sys
import time

clock = time.thread_time


def spin(seconds):
    end = clock() + seconds
    while clock() < end:
        for _ in range(2000):  # at spin
            pass


class Shop:
    def large(self, seconds):
        spin(seconds)  # at large

    def small(self, seconds):
        spin(seconds)


def split(seconds):
    for _ in range(20):
        Shop().large(seconds * 0.75 / 20)
        Shop().small(seconds * 0.25 / 20)


def sort_key(seconds):
    spin(seconds)


def callback(seconds):
    sorted([seconds], key=sort_key)


class Built:
    def __init__(self, seconds):
        spin(seconds)


def build(seconds):
    for _ in range(100):
        Built(seconds / 100)


def produce(seconds):
    for _ in range(50):
        spin(seconds / 100)
        yield 1


def generators(seconds):
    sum(produce(seconds))
    for _ in produce(seconds):
        pass


def catch(seconds):
    try:
        yield
    except ValueError:
        spin(seconds)
    yield


def relay(inner):
    yield from inner


def throws(seconds):
    """The exception passes through two generators that are not resumed for it."""
    outer = relay(relay(catch(seconds)))
    next(outer)
    outer.throw(ValueError)


def coroutines(seconds):
    import asyncio

    async def inner():
        spin(seconds / 20)
        await asyncio.sleep(0)

    async def outer():
        for _ in range(10):
            await inner()

    async def both():
        await asyncio.gather(outer(), outer())

    asyncio.run(both())


def tiny(value):
    return value


def calls(seconds):
    """Enters and leaves the evaluation function as often as it can."""
    end = clock() + seconds
    while clock() < end:
        sum(map(tiny, range(2000)))


def descend(depth, seconds):
    return descend(depth - 1, seconds) if depth else spin(seconds)


def deep(seconds):
    descend(500, seconds)


def read_zeros(seconds):
    end = clock() + seconds
    with open("/dev/zero", "rb", buffering=0) as zeros:
        room = bytearray(1 << 22)
        while clock() < end:
            zeros.readinto(room)


def in_thread(function, *args):
    done = _thread.allocate_lock()
    done.acquire()

    def run():
        function(*args)
        done.release()

    _thread.start_new_thread(run, ())
    return done


def threads(seconds):
    """One thread holds the GIL, and another is in the kernel without it."""
    for done in [in_thread(read_zeros, seconds), in_thread(callback, seconds)]:
        done.acquire()


def contend(seconds):
    """Two threads want the GIL all the time, and the first waits for a lock of its own."""
    for done in [in_thread(spin, seconds), in_thread(spin, seconds)]:
        done.acquire()


def collects(seconds):
    import gc

    kept = [[] for _ in range(100000)]
    end = clock() + seconds
    while kept and clock() < end:
        gc.collect()
    spin(seconds)


def named_threads(seconds):
    """One thread after another, so that a Thread's address is used again."""
    import threading

    for number in range(6):
        word, target = [("even", under_even), ("odd", under_odd)][number % 2]
        thread = threading.Thread(target=target, args=[seconds], name=f"{word} worker – {number}")
        thread.start()
        thread.join()


def größe_函数(seconds):
    spin(seconds)


def wide_names(seconds):
    größe_函数(seconds)


def long_function(seconds):
    """Its call of spin() is in line 402, far into its line table."""
    names = {"spin": spin}
    exec(compile("def lengthy(x):\n" + "    y = x + x\n" * 400 + "    spin(x)\n", "long.py",
                 "exec"), names)
    names["lengthy"](seconds)


def under_even(seconds):
    spin(seconds)


def under_odd(seconds):
    spin(seconds)


def reuse(seconds):
    """Makes and drops functions that differ only in their names' letters."""
    for number in range(200):
        word, names = ("evn", "odd")[number % 2], {}
        exec(compile(f"def {word}_{number:03}(f, x): f(x)", f"{word}_{number:03}.py", "exec"),
             names)
        names.pop(f"{word}_{number:03}")((under_even, under_odd)[number % 2], seconds / 200)


def in_child(seconds):
    spin(seconds)


def forks(seconds):
    import os

    for _ in range(20):
        if not os.fork():
            in_child(seconds / 20)
            os._exit(0)
        os.wait()


def stuck(lock):
    lock.acquire()  # at stuck


def nap():
    time.sleep(0.002)


def waits(_):
    """One thread waits for ever, and another again and again."""
    lock = _thread.allocate_lock()
    lock.acquire()
    in_thread(stuck, lock)
    time.sleep(0.05)
    print("waiting", flush=True)
    while True:
        nap()


print("ready", flush=True)
for scene in sys.argv[2:]:
    globals()[scene](float(sys.argv[1]))

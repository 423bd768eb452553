"""holders.py ROUNDS: as holders.c."""

import sys
import threading
import time

lock = threading.Lock()
is_held, was_taken = threading.Semaphore(0), threading.Semaphore(0)


def hold_long():
    with lock:
        is_held.release()
        time.sleep(0.03)


def hold_briefly():
    with lock:
        is_held.release()
        time.sleep(0.01)


def contend():
    with lock:
        pass


def contender():
    while is_held.acquire():
        contend()
        was_taken.release()


threading.Thread(target=contender, daemon=True).start()
for _ in range(int(sys.argv[1])):
    for hold in hold_long, hold_briefly:
        hold()
        was_taken.acquire()

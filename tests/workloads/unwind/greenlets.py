"""Runs a greenlet that was started from deep in calls that have since returned."""

import time

import greenlet


def burn():
    return sum(i for i in range(5000))


def task():
    while True:
        main.switch()
        burn()


def start(depth):
    if depth:
        return list(map(start, [depth - 1]))
    return sorted([1], key=lambda _: worker.switch())


main, worker = greenlet.getcurrent(), greenlet.greenlet(task)
start(6)
while time.process_time() < 0.4:
    worker.switch()

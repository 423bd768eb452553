"""Serves requests through the extension leaky.c, once it has read a line, and then waits again."""

import os
import sys
import time

import leaky


def resize():
    leaky.transform(20_000_000)


def audit():
    leaky.remember(20_000)


def handle():
    resize()
    audit()


print("ready", flush=True)
sys.stdin.readline()
for _ in range(200):
    handle()
    time.sleep(0.002)
os.write(1, b"done\n")
sys.stdin.readline()

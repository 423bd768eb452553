"""mix.py DEPTH: prints "ready", then for ever does varied work that many calls down."""

import json
import re
import sys

RECORDS = [{"id": n, "name": f"item {n * 7919 % 1000}", "tags": [n, n + 1]} for n in range(2000)]


def arithmetic():
    total = 0
    for n in range(60000):
        total += n * n % 7


def serialise():
    json.loads(json.dumps(RECORDS))


def order():
    sorted(RECORDS, key=lambda record: re.sub(r"\d", "", record["name"]))


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def recurse():
    fibonacci(21)


def serve(depth):
    while not depth:
        arithmetic()
        serialise()
        order()
        recurse()
    serve(depth - 1)


print("ready", flush=True)
serve(int(sys.argv[1]))

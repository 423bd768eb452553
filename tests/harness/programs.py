"""Everyday programs, as commands that each use about some seconds of CPU time."""

import math
import sys

from .paths import WORKLOADS
from .process import free_port, tool
from .workload import build_workload

PYTHON = """
import json, re, sys, time
while time.process_time() < float(sys.argv[1]):
    words = {f"w{i * 7919 % 501}": sorted(range(i % 40), key=str) for i in range(2000)}
    json.loads(re.sub(r"w(\\d)", r"\\1", json.dumps(words)))
"""

REDIS = """
"$1" --bind 127.0.0.1 --port $3 --save '' --loglevel warning >/dev/null & server=$!
until redis-cli -h 127.0.0.1 -p $3 ping >/dev/null 2>&1; do sleep 0.05; done
"$2" -h 127.0.0.1 -p $3 -n $4 -P 8 -t set,get,lpush,zadd -q >/dev/null
kill $server; wait
"""


def _repeat(times, script, *args):
    loop = f'i=0; while [ $((i += 1)) -le {math.ceil(times)} ]; do {script}; done'
    return ["sh", "-c", loop, "sh", *args]


def _built(source, *flags):
    return lambda seconds: [build_workload(f"unwind/{source}", *flags), seconds]


PROGRAMS = {
    "redis-server": lambda seconds: ["sh", "-c", REDIS, "sh", tool("redis-server"),
                                     tool("redis-benchmark"), free_port(), int(seconds * 50000)],
    "xz": lambda seconds: _repeat(seconds * 2, 'head -c 1500000 "$1" | xz >/dev/null',
                                  sys.executable),
    "python3": lambda seconds: [sys.executable, "-c", PYTHON, seconds],
    "rust": _built("busy.rs", "-O"),
    "c++": _built("busy.cc", "-g0"),
    "stripped go": _built("busy.go", "-ldflags=-s -w"),
    "node": lambda seconds: [tool("node"), WORKLOADS / "unwind/busy.js", seconds],
    "java": lambda seconds: [tool("java"), WORKLOADS / "unwind/Busy.java", seconds],
    "gcc": lambda seconds: _repeat(seconds * 4, 'gcc -O2 -D_GNU_SOURCE -I"$1" -c "$2" -o /dev/null',
                                   WORKLOADS, WORKLOADS / "unwind/shapes.c"),
    "5 ms processes": lambda seconds: _repeat(seconds * 200, '"$1" 0.004 alloca',
                                              build_workload("unwind/shapes.c")),
}
NATIVE_PROGRAMS = [name for name in PROGRAMS if name not in ("node", "java")]


def least_whole_share(name):
    """What is promised for one of PROGRAMS."""
    return 0.99 if name in ("gcc", "5 ms processes") else 0.995

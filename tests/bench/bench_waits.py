"""--off-cpu and --wakers on two processes that do nothing but wake each other through a pipe."""

import os
import re

from harness.bench.peers import with_kprof

ROUND_TRIPS = 500000
PING_PONG = ("taskset", "-c", max(os.sched_getaffinity(0)), "perf", "bench", "sched", "pipe", "-l",
             ROUND_TRIPS)


def switch_s(cost):
    return float(re.search(r"([\d.]+) usecs/op", cost.stdout)[1]) / 2e6


def run(bench):
    def profiled(*options):
        cost = with_kprof(bench, 999, *PING_PONG, options=("--off-cpu", "--no-inline", *options))
        return {**cost.stats, "switch_s": switch_s(cost), "cpu_s": cost.cpu_s}

    waits, wakers, alone = bench.alternate(profiled, lambda: profiled("--wakers"),
                                           lambda: switch_s(bench.measure(*PING_PONG)))
    for name, ours in (("", waits), ("--wakers: ", wakers)):
        bench.value(f"{name}switches while profiled", 1 / ours.switch_s, "/s", at_least=200000)
        bench.ratio(f"{name}one switch", ours.switch_s, "not profiled", alone, "s")
        bench.value(f"{name}stacks walked", ours.samples / ours.seconds, "/s")
        bench.value(f"{name}walks in BPF", ours.bpf_seconds / ours.seconds * 100, "% of a core",
                    at_most=100 / 16)
        bench.value(f"{name}kprof's own CPU", ours.cpu_s / ours.seconds * 100, "% of a core")
        bench.value(f"{name}lost", ours.lost, at_most=0)

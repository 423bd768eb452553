"""One more sample of 30 frames, what it takes from the target, and how many can be taken.

The target reads the clock in a loop and adds up the gaps, so it sees each interrupt whole. What a
sample costs is the difference between two rates, in those gaps and in the profiler's own CPU time,
less the gaps under a BPF program that does nothing.
"""

import os
import re

from harness import build_workload
from harness.bench.peers import with_kprof, with_perf

SECONDS = 3
LOW_HZ, HIGH_HZ = 999, 10000
LOSSLESS_HZ = (10000, 20000, 40000)


def observed(profile):
    def contender():
        result = {}
        for name, hz in (("low", LOW_HZ), ("high", HIGH_HZ)):
            cost = profile(hz)
            said = re.search(r"interrupted (\d+) of (\d+)", cost.stderr)
            interrupted, ran = map(int, said.groups())
            result |= {f"{name}_percent": 100 * interrupted / ran, f"{name}_cpu_s": cost.cpu_s}
        more = (HIGH_HZ - LOW_HZ) * SECONDS
        result["kernel_s"] = (result["high_percent"] - result["low_percent"]) / 100 * SECONDS / more
        result["user_s"] = (result["high_cpu_s"] - result["low_cpu_s"]) / more
        return result
    return contender


def measure_one_sample(bench):
    target = ("taskset", "-c", max(os.sched_getaffinity(0)),
              build_workload("cost/steady.c", "-fno-omit-frame-pointer"), SECONDS)
    ours, dwarf, fp, idle = bench.alternate(
        observed(lambda hz: with_kprof(bench, hz, *target)),
        observed(lambda hz: with_perf(bench, hz, "dwarf", *target)),
        observed(lambda hz: with_perf(bench, hz, "fp", *target)),
        observed(lambda hz: bench.measure(bench.program("idle_sampler"), hz, *target)),
        warm_up=False)

    def whole(rounds):
        return rounds.kernel_s - idle.kernel_s + rounds.user_s

    bench.value("one sample: the timer alone", idle.kernel_s, "s")
    bench.value("one sample: BPF", ours.kernel_s - idle.kernel_s, "s")
    bench.value("one sample: userspace", ours.user_s, "s")
    bench.ratio("one sample", whole(ours), "perf dwarf", whole(dwarf), "s", at_most=0.1)
    bench.ratio("one sample", whole(ours), "perf -g", whole(fp), "s", at_most=1)
    for key, hz in (("low_percent", LOW_HZ), ("high_percent", HIGH_HZ)):
        floor = getattr(idle, key)
        bench.value(f"slowdown at {hz} Hz: doing nothing", floor, "%")
        bench.value(f"slowdown at {hz} Hz: kprof adds", getattr(ours, key) - floor, "points",
                    at_most=1)
        bench.value(f"slowdown at {hz} Hz: perf dwarf adds", getattr(dwarf, key) - floor, "points")
        bench.value(f"slowdown at {hz} Hz: perf -g adds", getattr(fp, key) - floor, "points")


def measure_highest_rate(bench):
    busy = ("sh", "-c", f"for i in $(seq {os.cpu_count()}); do timeout {SECONDS} xz "
            "</dev/urandom >/dev/null & done; wait")

    def highest():
        best = 0
        for hz in LOSSLESS_HZ:
            stats = with_kprof(bench, hz, *busy).stats
            if stats["lost"]:
                break
            best = stats["samples"] / stats["seconds"]
        return best

    (rate,) = bench.alternate(highest, runs=3, warm_up=False)
    bench.value(f"no loss with every core busy, up to -F {LOSSLESS_HZ[-1]}", rate, "/s",
                at_least=20000)


def run(bench):
    measure_one_sample(bench)
    measure_highest_rate(bench)

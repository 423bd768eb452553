"""One more sample of 30 frames, what it takes from the target, and how many can be taken.

The target reads the clock in a loop and adds up the gaps, so it sees each interrupt whole. What a
sample costs is the difference between two rates, in those gaps and in the profiler's own CPU time,
less the gaps under a BPF program that does nothing.
"""

import os
import statistics

from harness import build_workload
from harness.bench.gaps import percent_interrupted
from harness.bench.peers import OLD_KPROF, perf_record, with_kprof, with_old_kprof, with_perf

SECONDS = 3
LOW_HZ, HIGH_HZ = 999, 10000
LOSSLESS_HZ = (10000, 20000, 40000)
PAIRS, PAIR_SECONDS = 7, 0.4


def steady(seconds):
    return ("taskset", "-c", max(os.sched_getaffinity(0)),
            build_workload("cost/steady.c", "-fno-omit-frame-pointer"), seconds)


def doing_nothing(bench, hz, *target):
    return bench.measure(bench.program("idle_sampler"), hz, *target)


def observed(profile):
    def contender():
        result = {}
        for name, hz in (("low", LOW_HZ), ("high", HIGH_HZ)):
            cost = profile(hz)
            result |= {f"{name}_percent": percent_interrupted(cost), f"{name}_cpu_s": cost.cpu_s}
        more = (HIGH_HZ - LOW_HZ) * SECONDS
        result["kernel_s"] = (result["high_percent"] - result["low_percent"]) / 100 * SECONDS / more
        result["user_s"] = (result["high_cpu_s"] - result["low_cpu_s"]) / more
        return result
    return contender


def measure_one_sample(bench):
    target = steady(SECONDS)
    ours, dwarf, fp, idle = bench.alternate(
        observed(lambda hz: with_kprof(bench, hz, *target)),
        observed(lambda hz: with_perf(bench, hz, "dwarf", *target)),
        observed(lambda hz: with_perf(bench, hz, "fp", *target)),
        observed(lambda hz: doing_nothing(bench, hz, *target)),
        warm_up=False)

    def whole(rounds):
        return rounds.kernel_s - idle.kernel_s + rounds.user_s

    bench.value("one sample: the timer alone", idle.kernel_s, "s")
    bench.value("one sample: BPF", ours.kernel_s - idle.kernel_s, "s")
    bench.value("one sample: userspace", ours.user_s, "s")
    bench.ratio("one sample", whole(ours), "perf dwarf", whole(dwarf), "s", at_most=0.1)
    bench.ratio("one sample", whole(ours), "perf -g", whole(fp), "s", at_most=1)


def measure_slowdown(bench, hz):
    """What an interrupt costs drifts by the second, so each round is many short pairs of runs."""
    target = steady(PAIR_SECONDS)

    def beside_nothing(profile):
        def contender():
            pairs = [(percent_interrupted(doing_nothing(bench, hz, *target)),
                      percent_interrupted(profile())) for _ in range(PAIRS)]
            return {"floor": statistics.median(floor for floor, _ in pairs),
                    "added": statistics.median(slowed - floor for floor, slowed in pairs)}
        return contender

    ours, dwarf, fp, *old = bench.alternate(
        beside_nothing(lambda: with_kprof(bench, hz, *target)),
        beside_nothing(lambda: perf_record(bench, hz, "dwarf", *target)),
        beside_nothing(lambda: perf_record(bench, hz, "fp", *target)),
        *[beside_nothing(lambda: with_old_kprof(bench, hz, *target))] * bool(OLD_KPROF),
        runs=3, warm_up=False)
    bench.value(f"slowdown at {hz} Hz: doing nothing", ours.floor, "%")
    bench.value(f"slowdown at {hz} Hz: kprof adds", ours.added, "points", at_most=1)
    bench.value(f"slowdown at {hz} Hz: perf dwarf adds", dwarf.added, "points")
    bench.value(f"slowdown at {hz} Hz: perf -g adds", fp.added, "points")
    for rounds in old:
        bench.value(f"slowdown at {hz} Hz: OLD_KPROF adds", rounds.added, "points")


def measure_highest_rate(bench):
    busy = ("sh", "-c", f"for i in $(seq {os.cpu_count()}); do timeout {SECONDS} xz "
            "</dev/urandom >/dev/null & done; wait")

    def highest():
        best = 0
        for hz in LOSSLESS_HZ:
            stats = with_kprof(bench, hz, *busy).stats
            if stats["lost"] or stats["thinned"]:
                break
            best = stats["samples"] / stats["seconds"]
        return best

    (rate,) = bench.alternate(highest, runs=3, warm_up=False)
    bench.value(f"no loss with every core busy, up to -F {LOSSLESS_HZ[-1]}", rate, "/s",
                at_least=20000)


def run(bench):
    measure_one_sample(bench)
    for hz in (LOW_HZ, HIGH_HZ):
        measure_slowdown(bench, hz)
    measure_highest_rate(bench)

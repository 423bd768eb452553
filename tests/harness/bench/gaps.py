"""A profiler's cost as its target sees it.

The workloads `cost/steady.*` read the clock in a loop and add up the gaps, so they see each
interrupt and signal whole. That is far steadier than the time of a real program.
"""

import re

from ..paths import KPROF

SECONDS = 4
RATES_HZ = (99, 999)


def _times_s(cost):
    return [int(ns) / 1e9 for ns in re.search(r"interrupted (\d+) of (\d+)", cost.stderr).groups()]


def percent_interrupted(cost):
    interrupted_s, ran_s = _times_s(cost)
    return 100 * interrupted_s / ran_s


def compare_in_process(bench, runtime, command, peer, peer_options):
    """kprof beside a profiler inside the target, which `peer_options(hz)` turn on.

    What a profiler adds is the CPU time of all processes outside the loop, less that with none.
    """
    def contender(*argv):
        def measure():
            cost = bench.measure(*argv, SECONDS)
            interrupted_s, ran_s = _times_s(cost)
            return {"cpu_s": cost.cpu_s - ran_s + interrupted_s, "gaps": percent_interrupted(cost)}
        return measure

    program, *args = command
    alone, *others = bench.alternate(contender(*command), *(
        contender(*argv) for hz in RATES_HZ for argv in (
            (KPROF, "-q", "-F", hz, "-o", "out.folded", "--", *command),
            (program, *peer_options(hz), *args))), runs=3, warm_up=False)
    for hz, ours, theirs in zip(RATES_HZ, others[::2], others[1::2]):
        label = f"{runtime}, {SECONDS} s at {hz} Hz"
        bench.ratio(f"{label}: CPU added", ours.cpu_s - alone.cpu_s, peer,
                    theirs.cpu_s - alone.cpu_s, "s", at_most=1)
        bench.ratio(f"{label}: slowdown", ours.gaps - alone.gaps, peer, theirs.gaps - alone.gaps,
                    "points", at_most=1)

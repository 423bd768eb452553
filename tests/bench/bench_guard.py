"""What the budget adds to an ordinary sample: the same BPF object, with it and without it.

What an interrupt costs drifts by the second, so both sample one thread at the same time.
"""

import statistics

from harness import run as run_command

RATES_HZ = (491, 509)
SECONDS = 3


def costs_of(output):
    """For each tenth of a second: the nanoseconds of a sample with the budget, and without."""
    totals = [[*map(int, line.split())] for line in output.splitlines()]
    steps = [[b - a for a, b in zip(before, after)] for before, after in zip(totals, totals[1:])]
    return [(ns / runs, bare_ns / bare_runs) for runs, ns, bare_runs, bare_ns in steps
            if runs and bare_runs]


def run(bench):
    program = bench.program("guard_cost")

    def both():
        costs = [cost for rates in (RATES_HZ, RATES_HZ[::-1])
                 for cost in costs_of(run_command(program, *rates, SECONDS).stdout)]
        guarded_ns, bare_ns = map(statistics.median, zip(*costs))
        return {"guarded": guarded_ns / 1e9, "bare": bare_ns / 1e9}

    (cost,) = bench.alternate(both, warm_up=False)
    bench.ratio("one sample in BPF", cost.guarded, "without the budget", cost.bare, "s",
                at_most=1.05)

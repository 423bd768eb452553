"""Live runs with ten times the samples, threads, processes or mappings. See also tenfold."""

from harness import build_workload
from harness.bench.peers import with_kprof

HZ = 10000
COUNTS = {"threads": 2000, "processes": 1000, "residents": 1000, "mappings": 5000}


def compare(bench, kind, count, command):
    small, large = bench.alternate(lambda: with_kprof(bench, HZ, *command(count)),
                                   lambda: with_kprof(bench, HZ, *command(10 * count)),
                                   runs=3, warm_up=False)
    label, beside = f"{10 * count:,} {kind}", f"{count:,}"
    memory = [[cost.stats["peak_rss_bytes"] for cost in rounds.results]
              for rounds in (large, small)]
    bench.ratio(f"{label}: CPU", large.cpu_s, beside, small.cpu_s, "s", at_most=11)
    bench.ratio(f"{label}: peak RSS", memory[0], beside, memory[1], "B",
                at_most=1.2 if kind == "samples" else 11)
    bench.value(f"{label}: lost", [cost.stats["lost"] for cost in large.results], at_most=0)


def run(bench):
    many, steady = build_workload("cost/many.c"), build_workload("cost/steady.c")
    with_kprof(bench, HZ, steady, 0.1)
    compare(bench, "samples", HZ, lambda count: (steady, count / HZ))
    for kind, count in COUNTS.items():
        compare(bench, kind, count, lambda count: (many, kind, count))

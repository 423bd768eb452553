"""Perf maps: loading a million lines, and the cost of one more line."""

import random

from harness import KPROF, run as execute
from harness.bench.inputs import methods_in, write_perf_map

MILLION = 1_000_000


def run(bench):
    def write_map(name, slots):
        return write_perf_map(bench.folder / name, methods_in(slots))

    shuffled = random.Random(1).sample(range(MILLION), MILLION)
    maps = [write_map("rising", range(MILLION)), write_map("shuffled", shuffled),
            write_map("reused", (slot % 1000 for slot in shuffled))]
    rising, mixed, reused = bench.alternate(*(
        lambda path=path: bench.measure(KPROF, "symbolize", "--perf-map", path, "7f0000000000")
        for path in maps))
    bench.value("a million lines: CPU", rising.cpu_s, "s", at_most=1)
    bench.value("a million lines in random order: CPU", mixed.cpu_s, "s", at_most=1)
    bench.value("a million lines: peak RSS", rising.peak_rss_bytes, "B")
    bench.value("a million lines over 1,000 addresses: peak RSS", reused.peak_rss_bytes, "B",
                at_most=10e6)
    small, large = bench.alternate(*(
        lambda path=path: float(execute(bench.program("perf_map_append"), path).stdout)
        for path in (write_map("small", range(1000)), maps[0])), runs=3)
    bench.ratio("one more line after a million: CPU", large, "after a thousand", small, "s",
                at_most=2)

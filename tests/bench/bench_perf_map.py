"""Perf maps: loading a million lines, how that scales, and the cost of one more line."""

import random

from harness import KPROF, run as execute

MILLION = 1_000_000


def write_map(path, slots):
    with open(path, "w") as out:
        out.writelines(f"{0x7f0000000000 + slot * 0x100:x} e0 JS:*handler{n} /srv/routes.js:{n}\n"
                       for n, slot in enumerate(slots))
    return path


def run(bench):
    shuffled = random.Random(1).sample(range(MILLION), MILLION)
    maps = [write_map(bench.folder / name, slots) for name, slots in {
        "tenth": range(MILLION // 10), "rising": range(MILLION), "shuffled": shuffled,
        "reused": (slot % 1000 for slot in shuffled)}.items()]
    tenth, rising, mixed, reused = bench.alternate(*(
        lambda path=path: bench.measure(KPROF, "symbolize", "--perf-map", path, "7f0000000000")
        for path in maps))
    bench.value("a million lines: CPU", rising.cpu_s, "s", at_most=1)
    bench.value("a million lines in random order: CPU", mixed.cpu_s, "s", at_most=1)
    bench.ratio("a million lines: CPU", rising.cpu_s, "a tenth of them", tenth.cpu_s, "s",
                at_most=12)
    bench.value("a million lines: peak RSS", rising.peak_rss_bytes, "B")
    bench.value("a million lines over 1,000 addresses: peak RSS", reused.peak_rss_bytes, "B",
                at_most=10e6)
    small, large = bench.alternate(*(
        lambda path=path: float(execute(bench.program("perf_map_append"), path).stdout)
        for path in (write_map(bench.folder / "small", range(1000)), maps[1])), runs=3)
    bench.ratio("one more line after a million: CPU", large, "after a thousand", small, "s",
                at_most=2)

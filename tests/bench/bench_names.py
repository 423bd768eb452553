"""100,000 random addresses with inlined frames, beside llvm-symbolizer: cost and agreement."""

import subprocess

from harness import KPROF, build_workload
from harness.peer_names import LIBC, compare, random_addresses

COUNT = 100_000


def run(bench):
    addresses = bench.folder / "addresses"

    def measure(*command):
        with open(addresses) as lines:
            return bench.measure(*command, stdin=lines, stdout=subprocess.DEVNULL)

    programs = {"libc": LIBC, "C++": build_workload("names/library_tour.cc"),
                "Rust": build_workload("names/grid.rs", "-g", "-O")}
    for label, path in programs.items():
        addresses.write_text(random_addresses(path, COUNT))
        ours, theirs = bench.alternate(
            lambda: measure(KPROF, "symbolize", "--elf", path, "--inlines"),
            lambda: measure("llvm-symbolizer", f"--obj={path}"))
        bench.ratio(f"{label} names: CPU", ours.cpu_s, "llvm-symbolizer", theirs.cpu_s, "s",
                    at_most=1)
        bench.ratio(f"{label} names: peak RSS", ours.peak_rss_bytes, "llvm-symbolizer",
                    theirs.peak_rss_bytes, "B", at_most=1)
        kinds, _ = compare(path, COUNT)
        bench.value(f"{label} names: unexplained", kinds.pop("unexplained", 0), at_most=0)
        for kind, count in kinds.most_common():
            bench.value(f"{label} names: {kind}", count)

    addresses.write_text(random_addresses(LIBC, 1))
    ours, theirs = bench.alternate(lambda: measure(KPROF, "symbolize", "--elf", LIBC),
                                   lambda: measure("llvm-symbolizer", f"--obj={LIBC}"))
    bench.ratio("first name in libc: CPU", ours.cpu_s, "llvm-symbolizer", theirs.cpu_s, "s")

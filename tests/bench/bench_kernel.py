"""The kernel's table: a warm and a cold lookup as whole processes, its size, and batches."""

import os
from pathlib import Path

from harness import KPROF, run as execute


def run(bench):
    address = bench.kprof("symbolize", "--kernel", "--name", "vfs_read").stdout.split()[0]
    table = bench.folder / f"cache/kernel-{os.geteuid()}.table"

    def lookup():
        return bench.measure(KPROF, "symbolize", "--kernel", "--cache-dir", "cache", address)

    def cold_lookup():
        table.unlink(missing_ok=True)
        return lookup()

    cold, warm, plain = bench.alternate(cold_lookup, lookup,
                                        lambda: bench.measure("wc", "-l", "/proc/kallsyms"))
    bench.ratio("warm lookup: CPU", warm.cpu_s, "wc -l kallsyms", plain.cpu_s, "s", at_most=0.25)
    bench.ratio("cold lookup: CPU", cold.cpu_s, "wc -l kallsyms", plain.cpu_s, "s", at_most=1.3)
    bench.ratio("table: size", table.stat().st_size, "kallsyms",
                len(Path("/proc/kallsyms").read_bytes()), "B", at_most=0.6)
    rates, = bench.alternate(lambda: dict(zip(
        ("table", "library"), map(float, execute(bench.program("kernel_lookup")).stdout.split()))))
    bench.value("batch of random addresses: the table", rates.table, "/s", at_least=10e6)
    bench.value("batch of random addresses: libkprof", rates.library, "/s", at_least=10e6)

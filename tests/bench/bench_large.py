"""Large programs: memory for rustc and Chromium, and the time to inlined frames."""

import os

from harness import ROOT, build_workload, tool
from harness.bench.peers import perf_record, perf_script, with_kprof

HZ = 999
PAGE = "data:text/html,<script>for (let i = 0; i < 3e4; i++) document.write('<p>' + i)</script>"


def measure_memory(bench):
    rustc = (tool("rustc"), "-O", "-o", "out", ROOT / "tests/workloads/names/grid.rs")
    chromium = ("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                "--disable-background-networking", "--disable-component-update", "--disable-sync",
                "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=profile",
                *["--no-sandbox"] * (os.geteuid() == 0), "--dump-dom", PAGE)
    # rustup finds its toolchains by the user's own home.
    home = ("env", f"HOME={os.path.expanduser('~')}")
    for name, command in (("rustc", home + rustc), ("chromium", chromium)):
        (ours,) = bench.alternate(lambda: with_kprof(bench, HZ, *command, options=()), runs=3)
        stats = [cost.stats for cost in ours.results]
        bench.value(f"{name}: peak RSS", [s["peak_rss_bytes"] for s in stats], "B", at_most=60e6)
        bench.value(f"{name}: CPU", ours.cpu_s, "s")
        bench.value(f"{name}: whole stacks",
                    [100 * s["complete_stacks"] / s["samples"] for s in stats], "%")
        bench.value(f"{name}: lost", [s["lost"] for s in stats], at_most=0)


def measure_inlined_frames(bench):
    for name, program in (("C++", build_workload("unwind/busy.cc")),
                          ("Rust", build_workload("unwind/busy.rs", "-O", "-g"))):
        command = ("sh", "-c", f"timeout 3 {program} 60; true")

        def ours():
            cost = with_kprof(bench, HZ, *command, options=())
            return cost.wall_s - cost.stats["seconds"]

        def theirs():
            perf_record(bench, HZ, "dwarf", *command)
            return perf_script(bench, inline=True).wall_s

        kprof, perf = bench.alternate(ours, theirs, runs=3)
        bench.ratio(f"{name}: all the time outside sampling, with inlined frames", kprof,
                    "perf script", perf, "s", at_most=0.1)


def run(bench):
    measure_memory(bench)
    measure_inlined_frames(bench)

"""Large programs: memory for rustc and Chromium, and the time to inlined frames.

The first run downloads 260 MB of Debian's Ceph packages, and compiles Rust for a minute.
"""

import json
import os
import time

from harness import KPROF, ROOT, build_workload, debian, tool
from harness.bench.peers import perf_script, with_kprof
from harness.elf_files import by_build_id
from harness.paths import HOST_ARCH
from harness.peer_names import compare

HZ = 999
SECONDS = 3
COMPARED = 1000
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
                    [100 * s["complete_stacks"] / s["samples"] for s in stats], "%", at_least=99.5)
        bench.value(f"{name}: lost", [s["lost"] for s in stats], at_most=0)


def ceph(bench):
    """Debian's crushtool, whose library has 240 MB of compressed DWARF; and that debug file."""
    root = debian.unpacked("ceph", HOST_ARCH, ["ceph-base", "ceph-base-dbg", "librados2",
                                               "librados2-dbg", "libboost-thread1.74.0",
                                               "libfmt9"])
    library = next(root.glob("usr/lib/*/ceph/libceph-common.so.2"))
    program = root / "usr/bin/crushtool"
    # Every tool looks for the file that .gnu_debuglink names beside the binary.
    for binary in program, library:
        debug = by_build_id(binary, root / "usr/lib/debug")
        if not binary.with_name(debug.name).exists():
            os.link(debug, binary.with_name(debug.name))
    crushtool = ("env", f"LD_LIBRARY_PATH={library.parent}:{library.parent.parent}", program)
    bench.measure(*crushtool, "--build", "--num_osds", 2000, "host", "straw2", 10, "rack",
                  "straw2", 10, "root", "straw2", 0, "-o", "map")
    return (*crushtool, "-i", bench.folder / "map", "--test", "--num-rep", 3, "--min-x", 0,
            "--max-x", 10**8), debug


def rust(bench):
    """Debian 12's main archive has no large Rust program with DWARF, so this one is generated."""
    program = build_workload("names/many_types.rs", "-O", "-g", "-Ccodegen-units=256")
    return (program,), program


def measure_inlined_frames(bench, name, command, dwarf_file):
    target = bench.spawn(*command)
    output, stats = bench.folder / "out.folded", bench.folder / "stats.json"
    lost = []

    def ours():
        output.unlink(missing_ok=True)
        running = bench.start(KPROF, "-F", HZ, "-o", output, "--stats", stats, "-p", target.pid)
        time.sleep(SECONDS)
        cost = running.stop()
        assert "_[i]" in output.read_text(), "kprof found no inlined frame"
        lost.append(json.loads(stats.read_text())["lost"])
        return cost

    def theirs():
        running = bench.start("perf", "record", "-qN", "--no-bpf-event", "--no-buildid", "-e",
                              "cpu-clock", "-F", HZ, "--call-graph", "dwarf", "-p", target.pid,
                              status=130)
        time.sleep(SECONDS)
        running.stop()
        return perf_script(bench, inline=True)

    kprof, perf = bench.alternate(ours, theirs, runs=3, warm_up=False)
    target.kill()
    bench.ratio(f"{name}: stop to output, with inlined frames", kprof.stop_s, "perf script",
                perf.wall_s, "s", at_most=0.1)
    bench.value(f"{name}: peak RSS", kprof.peak_rss_bytes, "B", at_most=200e6)
    bench.value(f"{name}: lost", max(lost), at_most=0)
    kinds, _ = compare(dwarf_file, COMPARED)
    bench.value(f"{name}: of {COMPARED} addresses, named unlike llvm-symbolizer for no known cause",
                kinds["unexplained"], at_most=0)


def run(bench):
    measure_memory(bench)
    for name, prepare in ("C++", ceph), ("Rust", rust):
        measure_inlined_frames(bench, name, *prepare(bench))

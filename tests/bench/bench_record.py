"""How long a user waits for `kprof record`, and its memory: one ordinary process at 999 Hz."""

import time

from harness import KPROF
from harness.bench.peers import OLD_KPROF

SECONDS = 3


def run(bench):
    # The command's first act is to read the clock, and it is sampled from its first instruction.
    def delay(*profiler):
        def contender():
            start = time.time()
            cost = bench.measure(*profiler, "date", "+%s.%N")
            return {"start_s": float(cost.stdout) - start, "whole_s": cost.wall_s}
        return contender

    perf = ["perf", "record", "-qN", "--no-bpf-event", "-e", "cpu-clock", "-F", 999,
            "--call-graph", "dwarf"]
    theirs, ours, *old = bench.alternate(delay(*perf), *(
        delay(program, "-o", "out.folded", "--") for program in (KPROF, OLD_KPROF) if program))
    for rounds in old:
        bench.ratio("start to first sample", ours.start_s, "OLD_KPROF", rounds.start_s, "s",
                    at_most=0.5)
    bench.ratio("start to first sample", ours.start_s, "perf", theirs.start_s, "s")
    bench.ratio("all of a 1 ms command", ours.whole_s, "perf", theirs.whole_s, "s")

    target = bench.spawn("sh", "-c", "exec xz </dev/urandom >/dev/null")
    output = bench.folder / "out.folded"

    def with_kprof(*options):
        output.unlink(missing_ok=True)
        running = bench.start(KPROF, "-F", 999, *options, "-o", output, "-p", target.pid)
        time.sleep(SECONDS)
        stopped = running.interrupt()
        # The file appears whole, before the kernel has taken the BPF programs down.
        while not output.exists() and time.monotonic() < stopped + 10:
            time.sleep(0.001)
        ready_s = time.monotonic() - stopped
        return {"ready_s": ready_s, **vars(running.wait(stopped))}

    def with_perf():
        running = bench.start(*perf, "-p", target.pid, status=130)
        time.sleep(SECONDS)
        return running.stop() + bench.measure("perf", "script", "--no-inline")

    inlined, plain, theirs = bench.alternate(with_kprof, lambda: with_kprof("--no-inline"),
                                             with_perf, runs=3)
    for name, ours in (("xz", inlined), ("xz, --no-inline", plain)):
        bench.value(f"{name}: stop to output", ours.ready_s, "s", at_most=0.05)
        bench.ratio(f"{name}: stop to exit", ours.stop_s, "perf", theirs.stop_s, "s")
        bench.value(f"{name}: peak RSS", ours.peak_rss_bytes, "B", at_most=20e6)
    bench.ratio("xz: peak RSS", inlined.peak_rss_bytes, "perf", theirs.peak_rss_bytes, "B")

"""How long a user waits for `kprof record`, and its memory: one ordinary process at 999 Hz."""

import time

from harness import KPROF, build_workload

SECONDS = 3


def run(bench):
    # The command's first act is to read the clock, and it is sampled from its first instruction.
    def delay(*profiler):
        def contender():
            start = time.time()
            cost = bench.measure(*profiler, "date", "+%s.%N")
            return {"start_s": float(cost.stdout) - start, "whole_s": cost.wall_s}
        return contender

    perf = ["perf", "record", "-qN", "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf"]
    ours, theirs = bench.alternate(delay(KPROF, "-o", "out.folded", "--"), delay(*perf))
    bench.ratio("record: start to first sample", ours.start_s, "perf", theirs.start_s, "s")
    bench.ratio("record: all of a 1 ms command", ours.whole_s, "perf", theirs.whole_s, "s")

    for name, program in (("hot", build_workload("hot.c")), ("xz", "xz")):
        target = bench.spawn("sh", "-c", 'exec "$0" </dev/urandom >/dev/null', program)

        def attach(*profiler, status=0):
            running = bench.start(*profiler, "-p", target.pid, status=status)
            time.sleep(SECONDS)
            return running.stop()

        def perf_with_script():
            return attach(*perf, status=130) + bench.measure("perf", "script")

        ours, theirs = bench.alternate(lambda: attach(KPROF, "-F", 999), perf_with_script, runs=3)
        target.kill()
        bench.value(f"record {name}: stop to output", ours.stop_s, "s", at_most=0.2)
        bench.value(f"record {name}: peak RSS", ours.peak_rss_bytes, "B", at_most=30e6)
        bench.ratio(f"record {name}: stop to output", ours.stop_s, "perf", theirs.stop_s, "s")
        bench.ratio(f"record {name}: peak RSS", ours.peak_rss_bytes, "perf", theirs.peak_rss_bytes,
                    "B")

"""The cost of a profile of Python and native frames together, beside py-spy's. Needs micromamba."""

import time

from harness import KPROF, WORKLOADS, Folded, cpu_seconds
from harness.pythons import Python, py_spy

RATE_HZ = 100
SECONDS = 5
DEPTH = 25


def run(bench):
    target = bench.spawn(Python.named("debian").program, WORKLOADS / "python/mix.py", DEPTH,
                         ready="ready")
    output = bench.folder / "out.folded"

    def watch(*argv):
        began, cpu = time.monotonic(), cpu_seconds(target.pid)
        cost = bench.measure(*argv, "-p", target.pid, "-d", SECONDS, "-o", output)
        running = (cpu_seconds(target.pid) - cpu) / (time.monotonic() - began)
        return {"cpu_s": cost.cpu_s, "rss": cost.peak_rss_bytes, "running": 100 * running,
                "samples": Folded(output.read_text()).total}

    def sample_cost(*options):
        stats = bench.kprof.record_pid(target.pid, *options, cpu_seconds=1).stats
        return stats["bpf_ns_per_sample"] / 1e9

    peer = "py-spy --native"
    ours, theirs = bench.alternate(
        lambda: watch(KPROF, "record", "-F", RATE_HZ),
        lambda: watch(py_spy(), "record", "--native", "-r", RATE_HZ, "-f", "raw"))
    bench.ratio("Python: CPU", ours.cpu_s, peer, theirs.cpu_s, "s", at_most=1)
    bench.ratio("Python: peak RSS", ours.rss, peer, theirs.rss, "B")
    bench.ratio("Python: time that the target runs", ours.running, peer, theirs.running, "%",
                at_least=1)
    bench.ratio("Python: samples", ours.samples, peer, theirs.samples)
    read, unread = bench.alternate(sample_cost, lambda: sample_cost("--no-interp"), warm_up=False)
    bench.ratio("Python: a sample in BPF", read, "--no-interp", unread, "s")

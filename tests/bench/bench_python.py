"""The cost of a profile of Python and native frames together, beside py-spy's. Needs micromamba.

OLD_KPROF names an earlier kprof, which a sample's time in BPF is then compared with.
"""

import json
import time

from harness import KPROF, WORKLOADS, Folded, cpu_seconds
from harness.bench.peers import OLD_KPROF
from harness.runtimes.pythons import Python, py_spy

RATE_HZ = 100
SECONDS = 5
ROUNDS = 3
DEPTH = 25


def start(bench, workload):
    return bench.spawn(Python.named("debian").program, WORKLOADS / "python" / workload, DEPTH,
                       ready="ready")


def compare_samples(bench, label, target, at_most):
    stats = bench.folder / "stats.json"

    def sample_cost(program, *options):
        bench.measure(program, "record", *options, "-p", target.pid, "-F", 999, "-d", 1,
                      "--stats", stats, "-o", bench.folder / "out.folded")
        return json.loads(stats.read_text())["bpf_ns_per_sample"] / 1e9

    ours, unread, *earlier = bench.alternate(
        lambda: sample_cost(KPROF), lambda: sample_cost(KPROF, "--no-interp"),
        *([lambda: sample_cost(OLD_KPROF)] if OLD_KPROF else []), runs=ROUNDS, warm_up=False)
    bench.ratio(label, ours, "--no-interp", unread, "s")
    if OLD_KPROF:
        bench.ratio(label, ours, "OLD_KPROF", earlier[0], "s", at_most=at_most)


def compare_with_py_spy(bench, target):
    output = bench.folder / "out.folded"

    def watch(*argv):
        began, cpu = time.monotonic(), cpu_seconds(target.pid)
        cost = bench.measure(*argv, "-p", target.pid, "-d", SECONDS, "-o", output)
        running = (cpu_seconds(target.pid) - cpu) / (time.monotonic() - began)
        return {"cpu_s": cost.cpu_s, "rss": cost.peak_rss_bytes, "running": 100 * running,
                "samples": Folded(output.read_text()).total}

    peer = "py-spy --native"
    ours, theirs = bench.alternate(
        lambda: watch(KPROF, "record", "-F", RATE_HZ),
        lambda: watch(py_spy(), "record", "--native", "-r", RATE_HZ, "-f", "raw"),
        runs=ROUNDS, warm_up=False)
    bench.ratio("Python: CPU", ours.cpu_s, peer, theirs.cpu_s, "s", at_most=0.25)
    bench.ratio("Python: peak RSS", ours.rss, peer, theirs.rss, "B")
    bench.ratio("Python: time that the target runs", ours.running, peer, theirs.running, "%",
                at_least=1)
    bench.ratio("Python: samples", ours.samples, peer, theirs.samples)


def run(bench):
    target = start(bench, "mix.py")
    compare_with_py_spy(bench, target)
    compare_samples(bench, f"Python: a sample in BPF, {DEPTH} calls down", target, 10 / 19)
    target.kill()
    compare_samples(bench, f"Python: a sample in BPF, {DEPTH} distinct functions",
                    start(bench, "layers.py"), None)

"""The cost of a profile of Ruby, beside rbspy's. Needs micromamba."""

import json
import time

from harness import KPROF, WORKLOADS, Folded, cpu_seconds
from harness.runtimes.rubies import Ruby, rbspy

RATE_HZ = 100
SECONDS = 10  # as in the manual; most of kprof's cost is its start
ROUNDS = 1
DEPTH = 25


def run(bench):
    target = bench.spawn(Ruby.named("debian").program, WORKLOADS / "ruby/mix.rb", DEPTH,
                         ready="ready")
    output, stats = bench.folder / "out.folded", bench.folder / "stats.json"

    def watch(*argv):
        began, cpu = time.monotonic(), cpu_seconds(target.pid)
        cost = bench.measure(*argv, "-p", target.pid, "-d", SECONDS)
        running = (cpu_seconds(target.pid) - cpu) / (time.monotonic() - began)
        return {"cpu_s": cost.cpu_s, "rss": cost.peak_rss_bytes, "running": 100 * running,
                "samples": Folded(output.read_text()).total}

    def sample_cost(*options):
        bench.measure(KPROF, "record", *options, "-p", target.pid, "-F", 999, "-d", 0.5,
                      "--stats", stats, "-o", output)
        return json.loads(stats.read_text())["bpf_ns_per_sample"] / 1e9

    ours, theirs = bench.alternate(
        lambda: watch(KPROF, "record", "-F", RATE_HZ, "-o", output),
        lambda: watch(rbspy(), "record", "--silent", "-r", RATE_HZ, "--format", "collapsed",
                      "--file", output, "--raw-file", bench.folder / "raw"),
        runs=ROUNDS, warm_up=False)
    bench.ratio("Ruby: CPU", ours.cpu_s, "rbspy", theirs.cpu_s, "s", at_most=0.25)
    bench.ratio("Ruby: peak RSS", ours.rss, "rbspy", theirs.rss, "B")
    bench.ratio("Ruby: time that the target runs", ours.running, "rbspy", theirs.running, "%",
                at_least=1)
    bench.ratio("Ruby: samples", ours.samples, "rbspy", theirs.samples)
    read, unread = bench.alternate(sample_cost, lambda: sample_cost("--no-interp"), runs=ROUNDS,
                                   warm_up=False)
    bench.ratio(f"Ruby: a sample in BPF, {DEPTH} calls down", read, "--no-interp", unread, "s")

"""The cost of a profile of tsc, beside that of V8's own profiler at the same rate. Needs npm."""

from harness import KPROF, WORKLOADS, tool
from harness.bench.gaps import compare_in_process
from harness.runtimes.nodes import SCENES, named_share, tsc_arguments

RATE_HZ = 99


def cpu_prof(hz):
    return ["--cpu-prof", f"--cpu-prof-interval={1_000_000 // hz}", "--cpu-prof-name=v8.json"]


def run(bench):
    node, tsc = tool("node"), tsc_arguments(bench.folder)
    compare_in_process(bench, "Node", [node, WORKLOADS / "cost/steady.js"], "node --cpu-prof",
                       cpu_prof)

    # A cost includes that of the children, so kprof's includes tsc's.
    ours, theirs, alone = bench.alternate(
        lambda: bench.measure(KPROF, "record", "-F", RATE_HZ, "-o", "out.pb.zst", "--", node, *tsc),
        lambda: bench.measure(node, *cpu_prof(RATE_HZ), *tsc),
        lambda: bench.measure(node, *tsc), runs=min(bench.runs, 4), warm_up=False)
    bench.ratio("Node: CPU of tsc and its profiler", ours.cpu_s, "node --cpu-prof", theirs.cpu_s,
                "s")
    bench.ratio("Node: CPU of tsc and kprof", ours.cpu_s, "tsc alone", alone.cpu_s, "s")

    result = bench.kprof.record("-F", 999, "-U", "--", node, *tsc)
    stats = result.stats
    bench.value("Node: whole stacks of tsc", 100 * stats["complete_stacks"] / stats["samples"], "%",
                at_least=99)
    bench.value("Node: named frames of tsc", 100 * named_share(result.folded), "%", at_least=99)
    bench.value("Node: kprof's peak RSS", stats["peak_rss_bytes"], "B")

    target = bench.spawn(node, SCENES, 1000, "closures", ready="ready")

    def sample_cost(*options):
        stats = bench.kprof.record_pid(target.pid, *options, cpu_seconds=1).stats
        return stats["bpf_ns_per_sample"] / 1e9

    read, unread = bench.alternate(sample_cost, lambda: sample_cost("--no-interp"),
                                   runs=min(bench.runs, 3), warm_up=False)
    bench.ratio("Node: a sample in BPF", read, "--no-interp", unread, "s")

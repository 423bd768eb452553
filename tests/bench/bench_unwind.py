"""What a stack costs by copy and by the walk in BPF, and how soon a large one is whole."""

from harness import run as run_program
from harness.unwind.stacks import TRUNCATED, build_shapes

RATE = 4999


def cost(bench, *shapes, mode="auto"):
    stats = bench.kprof.record("-F", RATE, "-U", "--no-inline", "--unwind", mode, "--",
                               build_shapes(), 1, *shapes).stats
    bpf_s = stats["bpf_ns_per_sample"] / 1e9
    return {"bpf_s": bpf_s, "bytes": stats["sent_bytes_per_sample"],
            "all_s": bpf_s + stats["collector_cpu_seconds"] / stats["samples"]}


def cut_seconds(bench):
    folded = bench.kprof.record("-F", 999, "-U", "--", build_shapes(), 1, "deep").folded
    return folded.count(TRUNCATED) / 999


def run(bench):
    walk, = bench.alternate(lambda: int(run_program(bench.program("unwind_cost")).stdout) / 1e9)
    bench.value("walk of a copy of 30 frames", walk, "s")

    # These two set BYTES_PER_WALKED_FRAME in unwinder.c.
    small, large, deep = bench.alternate(lambda: cost(bench, "alloca", mode="copy"),
                                         lambda: cost(bench, "huge", mode="copy"),
                                         lambda: cost(bench, "deep"))
    paths = {"small copy": small, "copy of 32 KB": large, "walk of 1,000 frames": deep}
    for label, rounds in paths.items():
        bench.value(f"{label}: in BPF", rounds.bpf_s, "s")
        bench.value(f"{label}: with userspace", rounds.all_s, "s")
        bench.value(f"{label}: sent", rounds.bytes, "B")

    cut, = bench.alternate(lambda: cut_seconds(bench))
    bench.value("1,000 frames over 2 MB: sampled until whole", cut, "s", at_most=0.1)

"""kprof report against go tool pprof, and how report and diff grow with their input."""

import random
import subprocess

from harness import KPROF, go_pprof

STACKS = 100_000


def write_stacks(path, count, seed):
    """Distinct stacks of 10 to 50 frames that share their roots, as a program's do."""
    dice = random.Random(seed)
    names = [f"module_{number % 97}::function_{number}" for number in range(count // 10)]
    stack = ["app", "main"]
    with open(path, "w") as out:
        for _ in range(count):
            del stack[max(2, len(stack) - int(dice.expovariate(0.15)) - 1):]
            stack += dice.choices(names, k=max(1, dice.randint(10, 50) - len(stack)))
            del stack[50:]
            print(";".join(stack), dice.randint(1, 99), file=out)


def run(bench):
    def timed(*argv):
        return lambda: bench.measure(*argv, stdout=subprocess.DEVNULL)

    for name, count in ("small", STACKS // 10), ("large", STACKS):
        write_stacks(bench.folder / f"{name}.folded", count, seed=1)
        write_stacks(bench.folder / f"{name}-after.folded", count, seed=2)
        bench.kprof("report", f"{name}.folded", "-o", f"{name}.pb.gz", "-o", f"{name}.pb.zst")

    ours, theirs = bench.alternate(
        timed(KPROF, "report", "large.pb.gz", "-f", "table"),
        timed(go_pprof(), "-top", "-symbolize=none", "large.pb.gz"), warm_up=False)
    label = f"pprof file of {STACKS:,} stacks to a table"
    bench.ratio(f"{label}: CPU", ours.cpu_s, "go tool pprof", theirs.cpu_s, "s", at_most=1)
    bench.ratio(f"{label}: peak RSS", ours.peak_rss_bytes, "go tool pprof", theirs.peak_rss_bytes,
                "B", at_most=1)

    for label, words in (("folded text to a recording", "report {}.folded -f recording"),
                         ("a recording to folded text", "report {}.pb.zst"),
                         ("diff to a table", "diff {0}.folded {0}-after.folded -f table")):
        large, small = bench.alternate(timed(KPROF, *words.format("large").split()),
                                       timed(KPROF, *words.format("small").split()))
        bench.ratio(f"{label}, ten times the stacks: CPU", large.cpu_s, "a tenth", small.cpu_s, "s",
                    at_most=13)

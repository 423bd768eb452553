"""kprof report against go tool pprof."""

import subprocess

from harness import KPROF, go_pprof
from harness.bench.inputs import write_branches

STACKS = 100_000


def run(bench):
    def timed(*argv):
        return lambda: bench.measure(*argv, stdout=subprocess.DEVNULL)

    bench.kprof("report", write_branches(bench.folder / "large.folded", STACKS), "-o",
                "large.pb.gz")
    ours, theirs = bench.alternate(
        timed(KPROF, "report", "large.pb.gz", "-f", "table"),
        timed(go_pprof(), "-top", "-symbolize=none", "large.pb.gz"), warm_up=False)
    label = f"pprof file of {STACKS:,} stacks to a table"
    bench.ratio(f"{label}: CPU", ours.cpu_s, "go tool pprof", theirs.cpu_s, "s", at_most=1)
    bench.ratio(f"{label}: peak RSS", ours.peak_rss_bytes, "go tool pprof", theirs.peak_rss_bytes,
                "B", at_most=1)

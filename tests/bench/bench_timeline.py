"""What keeping each sample's time adds to a run: one busy process at 999 Hz."""

from harness import KPROF

SECONDS = 8


def run(bench):
    target = bench.spawn("sh", "-c", "exec xz </dev/urandom >/dev/null")

    def recording(name, *options):
        return lambda: bench.measure(KPROF, "-F", 999, "-d", SECONDS, *options, "-o", name, "-p",
                                     target.pid)

    bench.kprof("-d", 1, "-o", "warm.pb.zst", "-p", target.pid)  # fills the cache
    timed, plain = bench.alternate(recording("timed.pb.zst"),
                                   recording("plain.pb.zst", "--no-timeline"),
                                   runs=3, warm_up=False)
    bench.ratio("with a timeline: CPU", timed.cpu_s, "without", plain.cpu_s, "s", at_most=1.1)

    samples = bench.kprof("report", "timed.pb.zst").folded.total
    for name, options in ("with", []), ("without", ["--no-timeline"]):
        bench.kprof("report", "timed.pb.zst", *options, "-o", f"{name}.pb.zst")
    more = (bench.folder / "with.pb.zst").stat().st_size
    less = (bench.folder / "without.pb.zst").stat().st_size
    bench.value("the timeline in a recording, for each sample", (more - less) / samples, "B",
                at_most=4)

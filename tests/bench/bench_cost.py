"""A whole run: 8 s of stock xz at 999 Hz, from the start to named stacks."""

from harness import tool
from harness.bench.peers import OLD_KPROF, own, with_kprof, with_old_kprof, with_perf

HZ = 999
XZ = ("sh", "-c", "timeout 8 xz </dev/urandom >/dev/null; true")
BPFTRACE = f'profile:hz:{HZ} /comm == "xz"/ {{ @[ustack, kstack] = count(); }}'


def run(bench):
    def with_bpftrace():
        script = bench.folder / "xz.sh"
        script.write_text(XZ[2])
        return own(bench.measure("bpftrace", "-e", BPFTRACE, "-c", f"{tool('sh')} {script}"))

    ours, inlined, dwarf, fp, bpftrace, *old = bench.alternate(
        lambda: with_kprof(bench, HZ, *XZ),
        lambda: with_kprof(bench, HZ, *XZ, options=("-o", "run.pb.zst")),
        lambda: with_perf(bench, HZ, "dwarf", *XZ),
        lambda: with_perf(bench, HZ, "fp", *XZ),
        with_bpftrace, *[lambda: with_old_kprof(bench, HZ, *XZ)] * bool(OLD_KPROF), runs=3)
    bench.ratio("CPU", ours.cpu_s, "perf dwarf", dwarf.cpu_s, "s", at_most=0.06)
    for rounds in old:
        bench.ratio("CPU", ours.cpu_s, "OLD_KPROF", rounds.cpu_s, "s")
    bench.ratio("CPU", ours.cpu_s, "perf -g", fp.cpu_s, "s")
    bench.ratio("CPU", ours.cpu_s, "bpftrace", bpftrace.cpu_s, "s")
    bench.value("CPU, with inlined frames", inlined.cpu_s, "s")
    for name, rounds in (("peak RSS", ours), ("peak RSS, with inlined frames", inlined)):
        bench.value(name, [cost.stats["peak_rss_bytes"] for cost in rounds.results], "B",
                    at_most=20e6)
    bench.ratio("a recording's size", (bench.folder / "run.pb.zst").stat().st_size, "perf dwarf",
                dwarf.file_bytes, "B", at_most=0.01)

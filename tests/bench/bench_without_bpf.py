"""The capture by plain perf events, beside perf's DWARF mode and samply.

samply needs micromamba. It is left out where perf_event_paranoid is above 1, since it then refuses
to run, also as root. bench_samply.py compares the two in a guest.
"""

from pathlib import Path

from harness.bench.peers import own, with_kprof, with_perf
from harness.conda import conda_prefix
from harness.programs import NATIVE_PROGRAMS, PROGRAMS

HZ = 999
XZ = ("sh", "-c", "timeout 8 xz </dev/urandom >/dev/null; true")
SECONDS = 2
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


def run(bench):
    def with_samply():
        samply = conda_prefix("samply", "samply") / "bin/samply"
        return own(bench.measure(samply, "record", "--save-only", "--unstable-presymbolicate", "-r",
                                 HZ, "-o", "samply.json", "--", *XZ))

    ours, dwarf, *theirs = bench.alternate(
        lambda: with_kprof(bench, HZ, *XZ, options=("--capture", "perf", "--no-inline")),
        lambda: with_perf(bench, HZ, "dwarf", *XZ),
        *([with_samply] if int(PARANOID.read_text()) <= 1 else []), runs=3, warm_up=False)
    bench.ratio("without BPF: CPU", ours.cpu_s, "perf dwarf", dwarf.cpu_s, "s", at_most=1 / 3)
    if theirs:
        bench.ratio("without BPF: CPU", ours.cpu_s, "samply", theirs[0].cpu_s, "s", at_most=1)
    bench.kprof.capture = "perf"
    for name in NATIVE_PROGRAMS:
        folded = bench.kprof.record("--no-inline", "--", *PROGRAMS[name](SECONDS)).folded
        bench.value(f"without BPF, {name}: whole", 100 * (1 - folded.share("[truncated]")), "%",
                    at_least=99)

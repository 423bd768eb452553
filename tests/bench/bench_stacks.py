"""The share of whole stacks in everyday programs, beside perf's two ways to unwind."""

from harness import build_workload
from harness.unwind.perf_stacks import RATE, perf_share
from harness.programs import PROGRAMS, least_whole_share

SECONDS = 5
PERF_MODES = {"perf -g": "fp", "perf dwarf": "dwarf"}


def kprof_percent(bench, command):
    folded = bench.kprof.record("-F", RATE, "--no-inline", "--", *command).folded
    return 100 * (1 - folded.share("[truncated]"))


def run(bench):
    for name, command in PROGRAMS.items():
        # perf can name no frame of stripped Go, so it gets the same program with its symbols.
        for_perf = command(1) if name != "stripped go" else [build_workload("unwind/busy.go"), 1]
        bench.value(f"{name}: whole, kprof", kprof_percent(bench, command(SECONDS)), "%",
                    at_least=100 * least_whole_share(name))
        for peer, mode in PERF_MODES.items():
            bench.value(f"{name}: whole, {peer}",
                        100 * perf_share(for_perf, bench.folder, mode), "%")

"""The share of whole stacks in everyday programs, beside perf's two ways to unwind."""

import functools
import re

from harness import build_workload, run as run_program
from harness.programs import PROGRAMS, least_whole_share

SECONDS = 5
RATE = 999
PERF_MODES = {"perf -g": "fp", "perf dwarf": "dwarf"}

# perf does not say whether a stack is whole, so it is judged by its last frame, and leniently: any
# of the loader's code passes, and so does libc's start-up code on its own.
ROOT = re.compile(r"\b(_start|_dl_start_user|__libc_start_\w+|_*(GI_)?_*clone3?|start_thread"
                  r"|runtime\.(goexit|mstart|mcall|morestack|rt0_go))\b|/ld-linux")


@functools.cache
def entry_of(path):
    header = run_program("readelf", "-h", path, status=None).stdout
    found = re.search(r"Entry point address: +(\w+)", header)
    return int(found[1], 16) if found else None


def is_whole(frames):
    """`frames` are perf script's lines, leaf first."""
    user = [line for line in frames if "[kernel.kallsyms]" not in line]
    if not user:
        return True
    # In a stripped program, the entry code has no name.
    last = re.fullmatch(r"\s*(\w+) .* \((/.*)\)", user[-1])
    entry = last and entry_of(last[2])
    return bool(ROOT.search(user[-1]) or entry and 0 <= int(last[1], 16) - entry < 64)


def perf_percent(bench, command, mode):
    data = bench.folder / "perf.data"
    run_program("perf", "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F", RATE,
                "--call-graph", mode, "-o", data, "--", *command)
    text = run_program("perf", "script", "--no-inline", "-i", data, "-F", "ip,sym,dso",
                       errors="replace", timeout=1200).stdout
    stacks = [block.strip("\n").split("\n") for block in text.split("\n\n") if block.strip()]
    return 100 * sum(map(is_whole, stacks)) / len(stacks)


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
            bench.value(f"{name}: whole, {peer}", perf_percent(bench, for_perf, mode), "%")

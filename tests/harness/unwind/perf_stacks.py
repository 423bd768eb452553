"""The share of stacks that perf finishes."""

import functools
import os
import re
import signal

from ..process import Processes, run, wait_for

RATE = 999
ENDLESS_DATA_BYTES = 5 << 20  # about 600 samples

# perf does not say whether a stack is whole, so it is judged by its last frame, and leniently: any
# of the loader's code passes, and so does libc's start-up code on its own.
ROOT = re.compile(r"\b(_start|_dl_start_user|__libc_start_\w+|_*(GI_)?_*clone3?|start_thread"
                  r"|runtime\.(goexit|mstart|mcall|morestack|rt0_go))\b|/ld-linux")


@functools.cache
def entry_of(path):
    header = run("readelf", "-h", path, status=None).stdout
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


def record_command(data, mode, command):
    return ["perf", "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F", RATE,
            "--call-graph", mode, "-o", data, "--", *command]


def whole_and_all(data):
    text = run("perf", "script", "--no-inline", "-i", data, "-F", "ip,sym,dso", errors="replace",
               timeout=1200).stdout
    stacks = [block.strip("\n").split("\n") for block in text.split("\n\n") if block.strip()]
    return sum(map(is_whole, stacks)), len(stacks)


def perf_share(command, folder, mode):
    run(*record_command(folder / "perf.data", mode, command))
    whole, total = whole_and_all(folder / "perf.data")
    return whole / total


def perf_counts_of_endless(command, folder):
    """Whole stacks and all stacks in DWARF mode, for a command that has to be killed."""
    data = folder / "perf.data"
    with Processes() as processes, open(folder / "perf.log", "w") as log:
        perf = processes.start(*record_command(data, "dwarf", command), cwd=folder, stderr=log)
        wait_for(lambda: data.exists() and data.stat().st_size > ENDLESS_DATA_BYTES, "samples", 300)
        os.killpg(perf.pid, signal.SIGTERM)
        perf.wait()
    counts = whole_and_all(data)
    data.unlink()
    return counts

"""kprof and its peers, each set to profile a command as cheaply as it can."""

import json
import os
from dataclasses import replace

from ..paths import KPROF

OLD_KPROF = os.environ.get("OLD_KPROF")  # an earlier kprof, as one more peer


def own(cost):
    """Without the command that was profiled."""
    return replace(cost, cpu_s=cost.own_cpu_s)


def with_kprof(bench, hz, *command, options=("--no-inline",)):
    """Its Cost, with the run's --stats as `stats`."""
    cost = own(bench.measure(KPROF, "-q", "-F", hz, "--allow-fast-clock", *options, "-o",
                             "kprof.folded", "--stats", "stats.json", "--", *command))
    cost.stats = json.loads((bench.folder / "stats.json").read_text())
    return cost


def with_old_kprof(bench, hz, *command):
    return own(bench.measure(OLD_KPROF, "-q", "-F", hz, "--no-inline", "-o", "kprof.folded", "--",
                             *command))


def perf_record(bench, hz, call_graph, *command):
    """`call_graph` is fp or dwarf. The Cost has the size of perf.data as `file_bytes`."""
    data = bench.folder / "perf.data"
    data.unlink(missing_ok=True)
    cost = own(bench.measure("perf", "record", "-q", "--no-bpf-event", "--no-buildid", "-N", "-e",
                             "cpu-clock", "-F", hz, "--call-graph", call_graph, "--", *command))
    cost.file_bytes = data.stat().st_size
    return cost


def perf_script(bench, inline=False):
    with open("/dev/null", "w") as nowhere:
        return bench.measure("perf", "script", "--inline" if inline else "--no-inline", "-F",
                             "comm,ip,sym", stdout=nowhere)


def with_perf(bench, hz, call_graph, *command):
    """`perf record` and then `perf script`."""
    recording = perf_record(bench, hz, call_graph, *command)
    cost = recording + perf_script(bench)
    cost.stderr, cost.file_bytes = recording.stderr, recording.file_bytes
    return cost

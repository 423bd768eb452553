"""Files that perf and Node really wrote read as those tools themselves count them."""

import gzip
import json
import re
from collections import Counter

import pytest

from harness import run

PROGRAM = """
#include <time.h>
volatile long sum;
__attribute__((noinline)) void hot(void) { for (int i = 0; i < 300000; i++) sum++; }
__attribute__((noinline)) void warm(void) { for (int i = 0; i < 100000; i++) sum++; }
int main(void) { while (clock() < 150000) { hot(); warm(); } }
"""
# The perf that kprof runs has an empty home, and so no copy of the vdso from earlier recordings.
UNCACHED_PERF = ("perf", "--buildid-dir", "/dev/null")


@pytest.fixture(scope="module")
def perf(tmp_path_factory):
    """A folder with a NAME.data for each way to record, of a program named `my app 2`."""
    folder = tmp_path_factory.mktemp("perf")
    run("gcc", "-O0", "-x", "c", "-", "-o", folder / "my app 2", input=PROGRAM)
    for name, *options in (("stacks", "-g", "--sample-cpu", "-e", "cpu-clock"),
                           ("flat", "-e", "cpu-clock"),
                           ("untimed", "--per-thread", "--no-timestamp", "-e", "cpu-clock"),
                           ("two", "-g", "-k", "mono", "-e", "page-faults", "-e", "cpu-clock")):
        run("perf", "record", "-qN", "-F", 499, *options, "-o", f"{name}.data", "./my app 2",
            cwd=folder)
    return folder


def perf_report(data, column="sample", event="cpu-clock"):
    """Each function's own samples, or its own periods. All that is unnamed is under None."""
    text = run(*UNCACHED_PERF, "report", "-i", data, "--stdio", "--no-children", "-g", "none", "-F",
               f"{column},sym").stdout
    part = next(part for part in text.split("# Samples: ")[1:] if event in part.split("\n")[0])
    counts = Counter()
    for count, name in re.findall(r"^ +(\d+) +\[.\] (\S+)", part, re.M):
        counts[None if re.match("0x|0000", name) else name] += int(count)
    assert counts
    return counts


def leaves(result):
    counts = Counter()
    for stack, count in result.folded.stacks.items():
        counts[None if stack[-1].startswith("[") else stack[-1].removesuffix("_[k]")] += count
    return counts


@pytest.mark.parametrize("name", ["stacks.data", "flat.data", "untimed.data", "two.data"])
def test_perf_data_has_the_functions_of_perf_report(kprof, perf, name):
    result = kprof("report", perf / name, "--no-inline")
    assert leaves(result) == perf_report(perf / name)
    assert result.folded.count("my app 2", "hot") > 0


def test_each_event_is_a_sample_type_weighed_by_its_periods(kprof, perf):
    result = kprof("report", perf / "two.data", "--no-inline", "--sample-type", "page_faults")
    assert leaves(result) == perf_report(perf / "two.data", "period", "page-faults")
    assert kprof("report", perf / "two.data", "--since", "1h").folded.total


@pytest.mark.parametrize("options", [["-g"], []], ids=str)
def test_a_tracepoint_has_the_functions_of_perf_report(kprof, options):
    data = kprof.folder / "perf.data"
    run("perf", "record", "-qN", *options, "-e", "sched:sched_switch", "-o", data, "sleep", 0.01)
    assert leaves(kprof("report", data)) == perf_report(data, event="sched_switch")


def test_packed_perf_data_is_read(kprof, perf):
    (kprof.folder / "packed").write_bytes(gzip.compress((perf / "flat.data").read_bytes()))
    assert kprof("report", "packed").stdout == kprof("report", perf / "flat.data").stdout != ""


def test_a_missing_or_failing_perf_is_named(kprof, perf):
    result = kprof("report", perf / "flat.data", env={"PATH": "/nowhere"}, status=1)
    assert "no perf on the PATH" in result.stderr
    (kprof.folder / "cut").write_bytes((perf / "flat.data").read_bytes()[:50])
    assert "perf script failed" in kprof("report", "cut", status=1).stderr


@pytest.mark.parametrize("name, options", [
    ("stacks", []), ("stacks", ["--header", "--ns", "--show-mmap-events", "-F", "+pid,+misc"]),
    ("stacks", ["-F", "comm,pid,tid,cpu,time,event,ip,sym,dso"]), ("stacks", ["-F", "ip,sym"]),
    ("stacks", ["-F", "comm,tid,ip,sym"]), ("stacks", ["-F", "comm,tid,period,event,ip,sym"]),
    ("flat", []), ("flat", ["-F", "comm,tid,time,ip,sym,dso"]), ("untimed", []),
    ("flat", ["--header", "-F", "comm,tid,ip,sym"]), ("flat", ["-F", "ip,sym"]),
], ids=str)
def test_perf_script_has_the_functions_of_perf_report(kprof, perf, name, options):
    text = run(*UNCACHED_PERF, "script", "-i", perf / f"{name}.data", *options).stdout
    result = kprof("report", "-", "--no-inline", input=text)
    assert leaves(result) == perf_report(perf / f"{name}.data") and not result.stderr
    assert options == ["-F", "ip,sym"] or result.folded.count("my app 2", "hot") > 0


def test_a_cpuprofile_of_node_has_the_time_of_each_function(kprof):
    (kprof.folder / "app.js").write_text("""
        function spin() {
          for (const start = process.cpuUsage(); process.cpuUsage(start).user < 100e3;)
            for (let turn = 0; turn < 1e5; turn++) Math.random();
        }
        spin();""")
    run("node", "--cpu-prof", "--cpu-prof-name=run", "app.js", cwd=kprof.folder)
    profile = json.loads((kprof.folder / "run").read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in profile["nodes"]}
    now = latest = spin_us = 0
    for node, delta in zip(profile["samples"], profile["timeDeltas"][1:]):
        now += delta
        spin_us += max(now - latest, 0) * (names[node] == "spin")
        latest = max(latest, now)
    folded = kprof("report", "run").folded
    assert folded.total == latest and folded.ending("spin (app.js)").total == spin_us > 0

"""--resident, on the host's kernel. tests/vm/test_probes.py has the older ways to count pages."""

import gzip
import json
import re
import subprocess

from pytest import approx

from harness import build_workload, run
from harness.advice import Advice
from harness.fleet import Agent
from harness.probes import MIB, assert_growth_agrees_with_proc


def test_each_kind_of_page_weighs_what_it_added(kprof):
    result = kprof.record("--resident", "-c", 256 << 10, "--", build_workload("probes/grow.c"), 16)
    assert_growth_agrees_with_proc(result.folded, result.stderr, 1.5 * MIB)
    assert result.folded.ending("small_pages", "write_pages_[i]").total > 14 * MIB
    assert result.stats["complete_stacks"] > 0.98 * result.stats["samples"]


def test_python_frames_own_their_growth(kprof, tmp_path):
    (tmp_path / "grow.py").write_text("def reserve(): return bytes(64 << 20)\n"
                                      "def fill(): return b'x' * (16 << 20)\n"
                                      "open(0).read()\n"
                                      "kept = reserve(), fill()\n")
    running = kprof.start_record("--resident", "--", "/usr/bin/python3", "grow.py",
                                 stdin=subprocess.PIPE)
    running.wait_for_interpreter()
    running.process.stdin.close()
    folded = running.wait().folded
    assert folded.count("<module> (grow.py)", "fill (grow.py)") == approx(16 * MIB, rel=0.1)
    assert folded.count("reserve (grow.py)") < MIB


def test_every_format_has_the_bytes_beside_cpu_time(kprof, tmp_path):
    both = ("-e", "cpu-clock", "--resident", "--", build_workload("touch_pages.c"), 8192)
    path, = Advice("to keep every source, add -o {}").taken_from(kprof(*both).stderr)
    summary = kprof("-o", path, *both).stderr
    assert re.search(r"In all: cpu .*, resident 3\d\.\d MiB", summary) and "add -o" not in summary

    def report(*options):
        return kprof("report", path, "--sample-type", "resident", *options)

    total = report().folded.total
    assert total == approx(32 * MIB, rel=0.1)
    assert f"Total: {total} bytes (3" in report("-n", 1).stdout
    assert "MiB" in report("-f", "svg").stdout
    report("-o", "r.firefox.json.gz", "-o", "r.speedscope.json", "-o", "r.script")
    samples = json.load(gzip.open(tmp_path / "r.firefox.json.gz"))["threads"][0]["samples"]
    assert (samples["weightType"], sum(samples["weight"])) == ("bytes", total)
    profile = json.loads((tmp_path / "r.speedscope.json").read_text())["profiles"][0]
    assert (profile["unit"], sum(profile["weights"])) == ("bytes", total)
    script = (tmp_path / "r.script").read_text()
    assert sum(map(int, re.findall(r"(\d+) resident:", script))) == total
    verdict = kprof("diff", path, path, "--sample-type", "resident").stderr
    assert f"from {total} to {total} bytes" in verdict


def test_the_agent_stores_each_source_as_a_type(kprof, cgroup, store):
    agent = Agent(kprof, store, "--cgroup", cgroup, "--resident", "-F", 499, "--interval", "200ms")
    run(*cgroup.command(build_workload("touch_pages.c"), 16384))
    run(*cgroup.command(build_workload("hot.c"), 0.1))
    agent.stop()
    assert 25 < kprof("report", store).folded.count("main", "hot") < 100
    grown = kprof("report", store, "--sample-type", "resident").folded
    assert grown.count("main", "touch") == approx(64 * MIB, rel=0.1)
    assert "resident" in kprof("report", store, "--sample-type", "resdent").stderr

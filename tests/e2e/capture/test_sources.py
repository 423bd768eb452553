"""Several sources in one capture, each attached and detached while the others go on."""

import re

from pytest import approx

from harness import build_workload, run
from harness.workload import build_with_core


def test_only_attached_sources_give_samples(tmp_path):
    program = build_with_core("capture/toggle_sources.c", tmp_path)
    choices = ["111", "001", "000", "010", "100", "111"]  # event, waits, clock
    lines = run(program, *choices).stdout.splitlines()
    assert len(lines) == len(choices)
    for choice, line in zip(choices, lines):
        clock, waits, faults, blocked_ms = map(int, line.split())
        assert clock > 20 if choice[2] == "1" else clock == 0
        assert waits and 190 < blocked_ms < 380 if choice[1] == "1" else waits == blocked_ms == 0
        assert 100 <= faults < 1000 if choice[0] == "1" else faults == 0


def test_cpu_time_and_an_event_are_recorded_in_one_run(kprof):
    result = kprof.record("-e", "cpu-clock,faults", "-c", 100, "-o", "run.pb.zst", "--",
                          build_workload("touch_pages.c"), 20000)
    faults = kprof("report", "run.pb.zst", "--sample-type", "page_faults").folded
    assert faults.count("main", "touch") == approx(20000, abs=200)
    assert re.search(rf"In all: cpu [\d.]+ m?s, page_faults {faults.total:,}\.", result.stderr)
    totals = re.findall(r"^Total: .*", kprof("report", "run.pb.zst", "-n", 3).stdout, re.M)
    assert len(totals) == 2 and "of cpu" in totals[0] and "page_faults" in totals[1]
    compared = kprof("diff", "run.pb.zst", "run.pb.zst", "--sample-type", "page_faults", "-n", 3)
    assert f"Before: {faults.total} page_faults" in compared.stdout

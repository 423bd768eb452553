"""-e and -c."""

import re
from pathlib import Path

from pytest import approx

from harness import build_workload


def test_page_faults_give_the_known_count_while_others_fault_too(kprof, spawn):
    toucher = build_workload("touch_pages.c")
    spawn("sh", "-c", f"while :; do {toucher} 3000; done")
    result = kprof.record("-e", "page-faults", "-c", 100, "--", toucher, 50000)
    # Each CPU that it ran on holds a remainder.
    assert result.folded.ending("main", "touch").total == approx(500, abs=4)
    assert result.stats["lost"] == 0


def test_an_event_at_a_rate_is_weighted_by_its_events(kprof):
    result = kprof.record("-e", "faults", "-F", 999, "--", build_workload("touch_pages.c"), 400000)
    assert result.stats["samples"] < 50000
    assert result.folded.count("main", "touch") == approx(400000, rel=0.5)


def test_context_switches_show_the_call_that_slept(kprof):
    result = kprof.record("-e", "cs", "-c", 1, "--", "sleep", "0.05")
    assert result.folded.count(re.compile("nanosleep$"), "do_nanosleep_[k]") == 1


def test_a_hardware_event_samples_or_suggests_the_clock(kprof):
    has_counters = any(Path("/sys/bus/event_source/devices").glob("*/events/cpu?cycles"))
    result = kprof.record("-e", "cycles", "--", build_workload("hot.c"), 0.2,
                          status=0 if has_counters else 1)
    if has_counters:
        assert result.folded.share("main", "hot") > 0.5
    else:
        assert re.fullmatch(r"kprof: .*hardware counter.*cycles.*-e cpu-clock\n", result.stderr)

"""Samples carry the kernel's own time, whatever a time namespace adds for kprof or its target."""

import pytest

from harness import build_workload

OFFSETS = [("--monotonic", -20), ("--monotonic", 100000), ("--boottime", -20, "--monotonic", 500)]


def shifted(*offsets):
    return ["unshare", "--time", "--fork", *map(str, offsets)]


@pytest.mark.parametrize("offsets", OFFSETS)
def test_kprof_in_a_time_namespace_keeps_all_samples(kprof, offsets):
    result = kprof.record("--", build_workload("hot.c"), 0.2, prefix=shifted(*offsets))
    assert result.stats["samples"] == result.stats["taken"] > 100
    assert result.folded.share("main", "hot") > 0.8


def test_kprof_in_a_time_namespace_times_waits(kprof):
    result = kprof.record("--off-cpu", "--", "sleep", 0.3, prefix=shifted("--monotonic", -20))
    assert 0.25e6 < result.folded.total < 1e6 * result.stats["seconds"] + 1e5


def test_jitdump_of_a_target_in_a_time_namespace_names_reused_code_by_its_time(kprof):
    reuse = build_workload("jit/reuse.c")
    folded = kprof.record("--", *shifted("--monotonic", -20), reuse, 0.5).folded
    assert folded.share("first_[j]") > 0.1 and folded.share("second_[j]") > 0.1

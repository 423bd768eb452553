"""The clock gives true shares, whatever the work's rhythm and the cost of its stacks."""

import pytest

from harness import build_workload


@pytest.mark.parametrize("work_hz", [500, 1000])
def test_work_in_step_with_the_clock_shows_each_of_its_phases(kprof, work_hz):
    result = kprof.record("-F", 500, "-U", "--no-inline", "--",
                          build_workload("capture/tick.c"), work_hz, 1)
    times = [int(ns) for ns in (kprof.folder / "phases.txt").read_text().split()]
    for phase, ns in zip("abcd", times, strict=True):
        assert result.folded.share(f"phase_{phase}") == pytest.approx(ns / sum(times), abs=0.08)
    assert result.folded.total == pytest.approx(500 * result.stats["target_cpu_seconds"], rel=0.15)


def test_a_deep_and_a_shallow_stack_get_their_halves(kprof):
    result = kprof.record("--max-depth", 8192, "-U", "--no-inline", "--",
                          build_workload("capture/halves.c"), "spin", 1.5)
    assert 0.45 < result.folded.share("shallow") < 0.55
    assert result.stats["bpf_seconds"] < 0.1 * result.stats["seconds"]
    assert result.folded.total == result.stats["samples"] == result.stats["taken"]


@pytest.mark.parametrize("rate", [("-F", 10001), ("-c", 99999), ("-e", "task-clock", "-c", 50000)])
def test_a_fast_clock_is_refused_however_it_is_asked_for(kprof, rate):
    assert "--allow-fast-clock" in kprof(*rate, "--", "true", status=2).stderr

"""The clock's timers."""

import pytest

from harness import build_workload


@pytest.mark.parametrize("work_hz", [500, 1000])
def test_work_in_step_with_the_clock_shows_each_of_its_phases(kprof, work_hz):
    result = kprof.record("-F", 500, "-U", "--no-inline", "--",
                          build_workload("capture/tick.c"), work_hz, 1)
    for phase in "abcd":
        assert result.folded.share(f"phase_{phase}") == pytest.approx(0.25, abs=0.08)
    assert result.folded.total == pytest.approx(500 * result.stats["target_cpu_seconds"], rel=0.15)

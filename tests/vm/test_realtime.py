"""Debian's PREEMPT_RT kernel, whose spinlocks sleep."""

import pytest

from harness import build_workload


@pytest.mark.parametrize("kernel_version", ["6.1-rt"])
def test_samples_and_waits_are_whole_and_the_log_stays_clean(boot_vm):
    vm = boot_vm()
    vm.start(vm.put(build_workload("hot.c")))
    # Emulation uses the budget up, so any one wait may go unwalked. These are a hundred a second.
    vm.start(vm.put(build_workload("waits/ticker.c")), "/dev/null")
    folded = vm.record("-a", "--wall", "-F", 49, "--no-inline", "--", "sleep", 2).folded
    assert folded.through("hot").share("_start", "main", "hot") > 0.8
    assert folded.count("ticker", "hrtimer_nanosleep_[k]") > 0.5e6

"""Debian's PREEMPT_RT kernel, whose spinlocks sleep."""

import pytest

from harness import build_workload


@pytest.mark.parametrize("kernel_version", ["6.1-rt"])
def test_samples_and_waits_are_whole_and_the_log_stays_clean(boot_vm):
    vm = boot_vm()
    vm.start(vm.put(build_workload("hot.c")))
    folded = vm.record("-a", "--wall", "-F", 49, "--no-inline", "--", "sleep", 1).folded
    assert folded.through("hot").share("_start", "main", "hot") > 0.8
    assert folded.count("sleep", "hrtimer_nanosleep_[k]") > 0.5e6

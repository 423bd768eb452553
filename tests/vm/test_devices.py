"""Stacks and frame pointers that lead into a device's mapping, which kprof must not read."""

import pytest

from harness import build_workload
from harness.vm import SKIP_STALLS


@pytest.fixture
def device(vm):
    return vm.put(build_workload("kernel/device.c", "-static", "-fno-omit-frame-pointer",
                                 SKIP_STALLS))


def test_copy_and_walk_stay_out_of_a_device(vm, device):
    folded = vm.record("-F", 199, "-U", "--no-inline", "--", device, 0.25).folded
    for scene in ("stack", "frame"):
        assert folded.count(f"memory_{scene}_outer", f"memory_{scene}_leaf") > 5
        assert folded.count(f"device_{scene}_leaf") > 5
        # A leaf is known from the registers, and only a caller from the stack.
        assert not folded.where(lambda stack: f"device_{scene}_outer" in stack[:-1]).total


def test_a_waiting_thread_s_stack_is_not_read_in_a_device(vm, device):
    vm.start(device, log="pids")
    pids = vm.run("until [ $(wc -l <pids) = 2 ]; do sleep 0.1; done; cat pids").stdout
    for pid in pids.split():
        vm.run(f"until grep -q pause /proc/{pid}/wchan; do sleep 0.1; done")
    folded = vm.record("--off-cpu", "-U", "-p", ",".join(pids.split()), "-d", 0.3).folded
    assert folded.share("memory_sleep_outer") == pytest.approx(0.5, abs=0.1)
    assert not folded.count("device_sleep_outer")

"""On each kernel and processor: DWARF's expressions, far memory, and uretprobes."""

import re

from harness import build_workload
from harness.described import DESCRIBED_CHAINS, check_described
from harness.stacks import TRUNCATED, whole, with_chain

RATE = ("-F", 199, "-U", "--no-inline")


def test_bpf_follows_expressions_to_other_stacks(vm):
    program = vm.put(build_workload("unwind/described.c", "-static"))
    result = vm.record(*RATE, "--", program, 0.1, *DESCRIBED_CHAINS, *DESCRIBED_CHAINS)
    check_described(result.folded, DESCRIBED_CHAINS, 0.3)
    assert result.stats["walked_samples"]


def test_return_address_that_a_uretprobe_replaced_is_put_back(vm):
    program = vm.put(build_workload("unwind/probed.c", "-static"))
    folded = vm.record(*RATE, "--", program, 0.4).folded
    small, huge = (with_chain(whole(folded), ("main", caller, *["probed"] * 3, "hot")).total
                   for caller in ("in_small", "in_huge"))
    assert small + huge == whole(folded).count("hot") and small > 20 and huge > 10
    assert not folded.count(TRUNCATED, "in_small")


def test_go_is_whole_on_its_system_stack_from_the_start(vm):
    folded = vm.record(*RATE, "--", vm.put(build_workload("unwind/growing.go")), 0.4).folded
    copying = folded.through("runtime.newstack").through("runtime.copystack")
    assert copying.count(re.compile("^runtime.goexit")) == copying.total
    assert copying.count("main.grower", "main.descend") > 5

"""On each kernel and processor: DWARF's expressions, far memory, and uretprobes."""

from harness import build_workload, wait_for
from harness.unwind.described import DESCRIBED_CHAINS, check_described
from harness.unwind.stacks import TRUNCATED, whole, with_chain
from harness.vm import SKIP_STALLS

RATE = ("-F", 49, "-U", "--no-inline")


def test_bpf_follows_expressions_to_other_stacks(vm):
    program = vm.put(build_workload("unwind/described.c", "-static", SKIP_STALLS))
    result = vm.record(*RATE, "--", program, 0.2, *DESCRIBED_CHAINS, *DESCRIBED_CHAINS)
    check_described(result.folded, DESCRIBED_CHAINS, 0.3)
    assert result.stats["walked_samples"]


def test_return_address_that_a_uretprobe_replaced_is_put_back(vm):
    program = vm.put(build_workload("unwind/probed.c", "-static", SKIP_STALLS))
    # About one sample in fifty does land in the trampoline, so that share takes many samples.
    folded = vm.record("-F", 199, "-U", "--no-inline", "--", program, 0.6).folded
    small, huge = (with_chain(whole(folded), ("main", caller, *["probed"] * 3, "hot")).total
                   for caller in ("in_small", "in_huge"))
    assert small + huge == whole(folded).count("hot") and small and huge
    assert not folded.count(TRUNCATED, "in_small")
    in_trampoline = folded.where(lambda stack: stack[-1].endswith("_[j]")).total
    assert whole(folded).count("main", "in_often") > 10 * in_trampoline


def test_thread_that_already_sleeps_under_a_uretprobe_is_whole(vm):
    program = vm.put(build_workload("unwind/probed.c", "-static", SKIP_STALLS))
    pid = vm.run(f"{program} >/dev/null 2>&1 & echo $!").stdout.strip()
    wait_for(lambda: "nanosleep" in vm.run(f"cat /proc/{pid}/stack").stdout, "it to sleep")
    folded = vm.record("-U", "--off-cpu", "-d", 0.2, "-p", pid).folded
    assert with_chain(whole(folded), ("main", "brief", "sleep")).total == folded.total > 0

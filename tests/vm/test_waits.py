"""Waits and counted events on the oldest kernels."""

from pytest import approx

from harness import build_workload


def test_earlier_waits_have_whole_stacks_across_the_host(vm):
    pid = vm.start(vm.put(build_workload("waits/deadlock.c")))
    vm.run(f"until [ $(cat /proc/{pid}/task/*/wchan | grep -o futex | wc -l) = 3 ]; "
           "do sleep 0.1; done")
    result = vm.record("--wall", "-a", "-F", 19, "-d", 1)
    for function in ("take_a_then_b", "take_b_then_a"):
        assert result.folded.count(function) == approx(result.stats["seconds"] * 1e6, rel=0.5)
    assert result.stats["samples"] + result.stats["lost"] == result.stats["taken"]

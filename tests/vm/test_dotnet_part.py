""".NET's BPF part loads and runs on each kernel. A program stands in for the runtime."""

from harness.dotnets import MADE_CLR_STACK, build_made_clr


def test_stack_larger_than_any_copy_is_walked(vm):
    pid = vm.start(vm.put(build_made_clr()), 1000)
    folded = vm.record("-U", "-F", 29, "-d", 1.5, "-p", pid).folded
    assert folded.through("made_clr").ending(*MADE_CLR_STACK).total > 3

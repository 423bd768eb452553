"""Runtimes' BPF parts load and run on each kernel, for the timer and the scheduler's tracepoint."""

import pytest

from harness.runtimes.toy import DEPTH, GUEST_KPROF_TOY, share_with, toy_stack, toy_vm


@pytest.mark.parametrize("options, how", [([], []), (["--off-cpu"], ["sleep"])])
def test_two_side_stacks_and_a_step_make_one_stack(vm, options, how):
    result = vm.run(vm.put(GUEST_KPROF_TOY), "-U", "--no-inline", "-o", "-", *options, "--",
                    vm.put(toy_vm()), 2, DEPTH, *how)
    assert share_with(result.folded, toy_stack("bpf")) > 0.2  # emulation is slow to send the rules


def test_every_runtimes_part_loads(vm):
    """A command that mentions them is enough. tests/runtimes runs the real ones in the VM."""
    told = vm.record("-v", "--", "true", "node", "java", "libcoreclr.so", "ruby", "php",
                     "perl").stderr
    for runtime in "V8", "HotSpot", ".NET", "Ruby", "PHP", "Perl":
        if vm.version == "5.10" and runtime in ("HotSpot", ".NET"):
            assert f"the frames of {runtime} are read a moment after each sample" in told
        else:
            assert f"loaded the BPF part of {runtime}" in told

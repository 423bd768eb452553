"""The walk in BPF loads and runs on each kernel."""

from harness.stacks import CHAINS, LARGE_CHAINS, build_shapes, check_shapes


def record(vm, options, *shapes):
    program = vm.put(build_shapes("-static"))
    return vm.record("-U", "--no-inline", *options, "--", program, 0.25, *shapes)


def test_copied_and_walked_stacks_are_whole(vm):
    chains = {**LARGE_CHAINS, **{name: CHAINS[name] for name in ("assembly", "generated")}}
    # An emulated guest is slow to send its first rules, so the large stacks come round again.
    result = record(vm, [], *chains, *LARGE_CHAINS)
    check_shapes(result.folded, chains)
    assert result.stats["walked_samples"] and result.stats["copied_samples"]


def test_without_bpf_loop_the_copy_alone_serves(vm):
    result = record(vm, ["--no-bpf-loop"], "huge", "alloca")
    check_shapes(result.folded, {"alloca": CHAINS["alloca"]})
    assert result.stats["causes"]["stack_too_large"] and not result.stats["walked_samples"]

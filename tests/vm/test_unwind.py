"""The walk in BPF loads and runs on each kernel."""

from harness.unwind.stacks import CHAINS, LARGE_CHAINS, ROAMING_CHAIN, build_shapes, check_shapes


def test_copied_and_walked_stacks_are_whole(vm):
    chains = {**LARGE_CHAINS, "roaming": ROAMING_CHAIN, "assembly": CHAINS["assembly"],
              "generated": CHAINS["generated"]}
    # An emulated guest is slow to send its first rules, so the large stacks come round again.
    result = vm.record("-F", 199, "-U", "--no-inline", "--", vm.put(build_shapes("-static")), 0.12,
                       *chains, *LARGE_CHAINS, "roaming")
    check_shapes(result.folded, chains)
    assert result.stats["walked_samples"] and result.stats["copied_samples"]

"""The walk in BPF loads and runs on each kernel."""

from harness import Folded
from harness.unwind.stacks import (
    CHAINS, LARGE_CHAINS, ROAMING_CHAIN, build_shapes, check_shapes, whole, with_chain,
)
from harness.vm import SKIP_STALLS


def test_copied_and_walked_stacks_are_whole(vm):
    chains = {**LARGE_CHAINS, "roaming": ROAMING_CHAIN, "assembly": CHAINS["assembly"],
              "generated": CHAINS["generated"]}
    program, folded = vm.put(build_shapes("-static", SKIP_STALLS)), Folded()
    # On a crowded host, walks take so long that thinning may leave a brief shape no sample.
    for seconds in 0.12, 0.5, 2:
        # An emulated guest is slow to send its first rules, so the large stacks come round again.
        result = vm.record("-F", 199, "-U", "--no-inline", "--", program, seconds, *chains,
                           *LARGE_CHAINS, "roaming")
        folded.stacks.update(result.folded.stacks)
        if all(with_chain(whole(folded), chain).total for chain in chains.values()):
            break
    check_shapes(folded, chains)
    assert result.stats["walked_samples"] and result.stats["copied_samples"]

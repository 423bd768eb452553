"""The chains of calls that workloads/unwind/described.c is built with, and their check."""

from .stacks import whole, with_chain

DESCRIBED_CHAINS = {
    "register": ("main", "in_register", "by_any_register", "leaves_it_alone"),
    "loop": ("main", "in_loop", "by_loop", "hot"),
    "switch": ("main", "in_switch", "on_other_stack", "hot"),
    "own": ("main", "in_own", "on_own_stack", "own_outer", "own_inner", "hot"),
}


def check_described(folded, shapes, share):
    """That share of each shape's stacks is whole, and none is whole by another way."""
    for shape in shapes:
        chain = DESCRIBED_CHAINS[shape]
        seen = with_chain(folded, chain[-2:])
        assert with_chain(whole(seen), chain).total == whole(seen).total > 0, (shape, seen)
        assert whole(seen).total >= share * seen.total, (shape, seen)

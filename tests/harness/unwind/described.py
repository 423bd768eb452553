"""Checks of unwind tables: the chains of calls in workloads/unwind/described.c, and .sframe."""

from ..process import run
from ..workload import build_with_core
from .stacks import build_shapes, whole, with_chain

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


def check_sframe(folder, *flags):
    """The .sframe of a program built with these flags agrees with its DWARF. Gives its version."""
    program = build_shapes("-Wa,--gsframe", *flags)
    two_tables = build_with_core("unwind/two_tables.c", folder)
    *differences, last = run(two_tables, program).stdout.splitlines()
    version, agreed = map(int, last.split())
    assert not differences and agreed > 2000
    return version

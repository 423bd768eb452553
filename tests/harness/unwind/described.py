"""Checks of unwind tables: the chains of calls in workloads/unwind/described.c, and .sframe."""

from ..paths import BUILD, ROOT, WORKLOADS
from ..process import run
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


def build_tool(name, folder):
    """Builds a program of workloads/unwind that is linked with kprof's own code."""
    if not (folder / name).exists():
        run("gcc", "-O1", "-D_GNU_SOURCE", "-Iuser", "-Iinclude", "-Wl,--gc-sections",
            WORKLOADS / f"unwind/{name}.c", BUILD / "core.a", "-lbpf", "-lelf", "-lxxhash",
            "-o", folder / name, cwd=ROOT)
    return folder / name


def check_sframe(folder, *flags):
    """The .sframe of a program built with these flags agrees with its DWARF. Gives its version."""
    program = build_shapes("-Wa,--gsframe", *flags)
    *differences, last = run(build_tool("two_tables", folder), program).stdout.splitlines()
    version, agreed = map(int, last.split())
    assert not differences and agreed > 2000
    return version

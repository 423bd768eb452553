"""The made-up runtime of tests/toy, and the stack that its workload always has."""

from ..paths import BUILD, GUEST_KPROF, KPROF
from ..workload import build_workload

KPROF_TOY = BUILD / "kprof-toy"
GUEST_KPROF_TOY = KPROF_TOY if GUEST_KPROF == KPROF else GUEST_KPROF.with_name("kprof-toy")
DEPTH = 12  # compiled frames, which take more than a copy of the stack holds


def toy_vm(*flags, name=None):
    return build_workload("runtime/toy_vm.c", "-fno-optimize-sibling-calls", *flags, name=name)


def toy_stack(stepped_in, depth=DEPTH):
    """From the root. `stepped_in` is "bpf" or "copy"."""
    compiled = ["descend", f"method ({stepped_in})", f"inlined ({stepped_in})"]
    return ("toy_start", "outer (red)", "enter_blue", "middle (blue)", *compiled * depth,
            "descend", "inner (red)", "work")


def share_with(folded, frames):
    """Of the stacks through `work`: those that are whole and have these frames, one after another.
    """
    def fits(stack):
        return stack[0] != "[truncated]" and ";".join(frames) in ";".join(stack)

    working = folded.through("work")
    return working.where(fits).total / working.total

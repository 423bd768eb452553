"""Programs whose stacks are awkward to unwind, and the chains of calls that they are built with."""

import re

from ..workload import build_workload

TRUNCATED = "[truncated]"
ANY = re.compile("")

# For each shape of workloads/unwind/shapes.c: frames that follow each other directly.
CHAINS = {
    "leaf": ("main", "in_leaf", "tiny"),
    "syscall": ("main", "in_syscall", re.compile("getppid$"), re.compile(r"_\[k\]$|vsyscall$")),
    "fault": ("main", "in_fault", "touch", re.compile(r"_\[k\]$")),
    "plt": ("main", "in_plt", re.compile("strlen")),
    "vdso": ("main", "in_vdso", re.compile("clock_gettime"), ANY),
    "alloca": ("main", "in_alloca", "realigned", "hot"),
    "signal": ("handler", "hot"),
    "thread": ("thread_main", "hot"),
    "assembly": ("main", "in_assembly", "bare_assembly", "between_assembly", "stored_cfa", "hot"),
    "generated": ("main", "in_generated", ANY, "called_by_generated", ANY, "hot"),
    "coroutine": ("coroutine_main", "hot"),
    "recursion": ("main", "in_recursion", *["recurse"] * 500, "hot"),
    "noreturn": ("main", "in_noreturn", "finish", "hot"),
}

# These do not fit in a copy of the stack.
LARGE_CHAINS = {
    "altstack": ("handler", "hot"),
    "deep": ("main", "in_deep", *["recurse"] * 1000, "hot"),
    "huge": ("main", "in_huge", "hot"),
}

# Nor does this, and its leaf is mostly at an address that BPF has no rule for.
ROAMING_CHAIN = ("main", "in_roaming", "long_assembly")


def build_shapes(*flags, **options):
    return build_workload("unwind/shapes.c", *flags, **options)


def whole(folded):
    return folded.where(lambda stack: TRUNCATED not in stack)


def with_chain(folded, chain):
    """The stacks in which these frames follow each other directly."""
    def matches(want, frame):
        return want == frame if isinstance(want, str) else want.search(frame)

    def has_it(stack):
        return any(all(map(matches, chain, stack[start:]))
                   for start in range(len(stack) - len(chain) + 1))
    return folded.where(has_it)


def check_shapes(folded, chains):
    """Each chain is seen in whole stacks, and `hot` is never seen whole by another way."""
    for shape, chain in chains.items():
        assert with_chain(whole(folded), chain).total, f"no whole stack for {shape}: {folded}"
    expected = set().union(*(with_chain(folded, chain).stacks for chain in chains.values()))
    assert not set(whole(folded).through("hot").stacks) - expected
    handled = whole(folded).through("handler")
    assert handled.count("main", re.compile("^in_(signal|altstack)$"), "handler") == handled.total

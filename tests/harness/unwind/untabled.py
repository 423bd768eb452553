"""Checks of workloads/unwind/untabled.c, for the host and for a guest of either architecture."""

import re
import tempfile
from pathlib import Path

from ..paths import WORKLOADS
from ..process import run
from .stacks import TRUNCATED, whole, with_chain
from ..workload import build_workload

# With each, its frames between `caller` and `hot`.
KNOWABLE = {name: (name,) for name in ("frameless", "framed", "sp_in_slot", "sp_in_register",
                                       "interpreter")}
KNOWABLE["calls_entered"] = ("calls_entered", "entered")

# With each fiber, the frames that its stack starts with.
FIBERS = {"zero": (), "planted": ("planted",), "called": ("start_by_call",)}


def build_untabled(*flags):
    """With frame pointers, so that following one in the assembly would skip `caller`."""
    return build_workload(["unwind/untabled.c", "unwind/untabled.S"], "-fno-omit-frame-pointer",
                          *flags)


def code_seeds(*flags):
    """Pieces of the assembly, as tests/fuzz/code_reading.h takes them."""
    with tempfile.TemporaryDirectory() as folder:
        run("clang", *flags, "-c", WORKLOADS / "unwind/untabled.S", "-o", "code.o", cwd=folder)
        run("llvm-objcopy", "-O", "binary", "-j", ".text", "code.o", "code", cwd=folder)
        code = Path(folder, "code").read_bytes()
    return [bytes([choice]) + code[start:start + 127]
            for start in range(0, len(code), 16) for choice in (0, 25)]


def named(name):
    """In a file or in generated code."""
    return re.compile(rf"^{name}(_\[j\])?$")


def check_knowable(folded, least_whole):
    for names in KNOWABLE.values():
        stacks = folded.through(named(names[-1]))
        right = with_chain(whole(stacks), ("main", "run", "caller", *map(named, names)))
        assert right.total == whole(stacks).total >= least_whole * stacks.total > 0, stacks
        assert right.count("hot") and right.ending(named(names[-1])).total, stacks


def check_opaque_is_cut(result, cause):
    """Only its last few instructions show the way out."""
    stacks = result.folded.through(named("opaque"))
    cut = with_chain(stacks, (TRUNCATED, named("opaque")))
    leaving = with_chain(whole(stacks).ending(named("opaque")),
                         ("main", "run", "caller", named("opaque")))
    assert stacks.total == cut.total + leaving.total and cut.total > 4 * leaving.total, stacks
    assert result.stats["causes"][cause] >= cut.total


def check_deep(result, least_whole):
    stacks = result.folded.through("caller")
    levels = (named("framed"), "descend", named("frameless"), "descend") * 100
    right = with_chain(whole(stacks), ("main", "run", "descend", *levels, "caller"))
    assert right.total == whole(stacks).total >= least_whole * stacks.total > 0
    assert result.stats["walked_samples"] >= right.total / 2


def check_fiber(folded, shape, least_whole):
    start = ("untabled", *FIBERS[shape], "in_fiber")
    stacks = folded.through("in_fiber")
    assert stacks.where(lambda stack: stack[:len(start)] == start).total == whole(stacks).total
    assert whole(stacks).total >= least_whole * stacks.total > 0, stacks
    switches = whole(folded).ending("switch_stack")
    assert switches.total == switches.count("in_fiber") + switches.count("main", "run_fiber",
                                                                         "resume")
    assert switches.total >= least_whole * folded.ending("switch_stack").total

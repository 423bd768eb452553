"""Stacks that no runtime's reader walks."""

import re

import pytest

from harness import WORKLOADS, build_workload, run, tool
from harness.runtimes.dotnets import ENV, VERSIONS, Dotnet
from harness.unwind.stacks import whole, with_chain


@pytest.fixture
def record(kprof, tidily):
    def record(*command, **options):
        result = kprof.record("-F", 999, "-U", "--no-inline", "--no-interp", "-o", "out.folded",
                              "--", *tidily, *command, **options)
        result.stdout = (kprof.folder / "out.folded").read_text()
        return result
    return record


def test_boost_fiber_starts_at_make_fcontext(record):
    folded = record(build_workload("unwind/fiber.cc", "-lboost_context")).folded
    inside = folded.through("in_fiber")
    assert inside.total == whole(inside).where(lambda stack: stack[1] == "make_fcontext").total > 0
    jumps = folded.ending("jump_fcontext")
    callers = re.compile("^driver|fiber_entry")
    assert with_chain(whole(jumps), (callers, "jump_fcontext")).total == whole(jumps).total
    assert whole(jumps).total > 0.95 * jumps.total


def test_erlang_skips_no_caller_and_is_whole_at_its_first_frame(record, kprof):
    run(tool("erlc"), "-o", kprof.folder, WORKLOADS / "unwind/loops.erl")
    folded = record(tool("erl"), "-noshell", "+S1", "+sbwt", "none", "+JPperf", "true", "-s",
                    "loops", "main").folded
    hot = folded.through(re.compile("loops:hot/2"))
    assert whole(hot).total > 0.9 * hot.total > 100
    chain = tuple(re.compile(f"loops:{name}/") for name in ("main", "outer", "hot"))
    assert with_chain(whole(hot), chain).where(lambda stack: "normal_exit" in stack[1]).total == \
        whole(hot).total


def test_dotnet_method_without_a_frame_pointer_has_its_caller(record):
    command = Dotnet.named(VERSIONS[-1]).command("Busy.cs", "frameless", 1)
    env = {**ENV, "DOTNET_EnableDiagnostics": "1", "DOTNET_EnableDiagnostics_IPC": "0",
           "DOTNET_EnableDiagnostics_Debugger": "0", "DOTNET_PerfMapEnabled": "3",
           "DOTNET_TieredCompilation": "0"}
    chain = [re.compile(rf"Busy::{name}\(") for name in ("Frameless", "Wrapper", "Spin")]
    spinning = record(*command, env=env).folded.through(chain[-1])
    assert with_chain(whole(spinning), chain).total == whole(spinning).total
    assert whole(spinning).total > 0.95 * spinning.total > 100

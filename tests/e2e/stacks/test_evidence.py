"""Code without tables, in files and generated: a frame is stepped over only on evidence."""

import re
import sys

import pytest

from harness import WORKLOADS, build_workload, tool
from harness.runtimes.nodes import node_command
from harness.unwind.stacks import ANY, TRUNCATED, whole, with_chain
from harness.unwind.untabled import (
    FIBERS, KNOWABLE, build_untabled, check_deep, check_fiber, check_knowable, check_opaque_is_cut,
)

OPTIONS = ("-F", 999, "-U", "--no-inline")

# kprof's turn on a CPU comes as promptly on a crowded host as on an idle one.
PROMPT, ORDINARY = ("nice", "-n", -20), ("nice", "-n", 20)


@pytest.fixture
def record(kprof, tidily):
    def record(*command, options=()):
        return kprof.record(*OPTIONS, *options, "--", *tidily, *ORDINARY, *command, prefix=PROMPT)
    return record


@pytest.mark.parametrize("place, cause", [("file", "no_unwind_info"),
                                          ("generated", "no_frame_pointer")])
def test_frame_is_found_or_cut_but_never_skipped(record, place, cause):
    result = record(build_untabled(), 0.08, place, *KNOWABLE, "opaque")
    check_knowable(result.folded, least_whole=0.95)
    check_opaque_is_cut(result, cause)


@pytest.mark.parametrize("place", ["file", "generated"])
def test_bpf_walks_code_without_tables_by_the_same_rules(record, place):
    check_deep(record(build_untabled(), 0.5, place, "deep"), least_whole=0.6)


@pytest.mark.parametrize("shape", FIBERS)
def test_fiber_is_whole_however_it_was_started(record, shape):
    check_fiber(record(build_untabled(), 0.2, "file", shape).folded, shape, least_whole=0.97)


def test_code_that_hides_its_way_back_is_cut_or_has_all_its_callers(record):
    folded = record(build_workload("unwind/hidden_returns.c", "-fno-omit-frame-pointer")).folded
    for name in "address_in_vector", "sp_in_global", "call_by_jump":
        stacks = folded.through(name)
        assert stacks.total > 10
        assert whole(stacks).total == stacks.count("_start", "main", f"calls_{name}", name), stacks


def test_new_thread_is_whole_from_its_first_instruction(record):
    result = record(build_untabled(), 0.4, "file", "threads")
    roots = {("untabled", "clone3"), ("untabled", "__clone3")}  # glibc 2.41 has only the latter
    assert roots & set(whole(result.folded).stacks)
    assert not result.stats["causes"]["no_unwind_info"]


def test_greenlet_has_no_frames_of_calls_that_have_returned(record):
    folded = record(sys.executable, WORKLOADS / "unwind/greenlets.py").folded
    inside = folded.through(re.compile("^burn"))
    assert inside.total > 100
    assert inside.total == inside.where(lambda stack: "inner_bootstrap" in stack[1]).total


def test_regular_expression_that_pcre_compiled_has_its_callers(record):
    folded = record(build_workload("unwind/regex.c", "-lpcre2-8")).folded
    generated = folded.through(re.compile(r"_\[j\]$|^\[unknown\]"))
    assert whole(generated).total > 0.7 * folded.total
    assert whole(generated).count("main", "pcre2_match_8") == whole(generated).total


@pytest.mark.parametrize("flag, least_whole", [("-XX:-PreserveFramePointer", 0),
                                               ("-XX:+PreserveFramePointer", 0.9)])
def test_java_that_no_reader_claims_skips_no_caller(kprof, spawn, tidily, flag, least_whole):
    target = spawn(*tidily, tool("java"), "-Xmx32m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
                   "-XX:-Inline", flag, WORKLOADS / "unwind/Chain.java", ready="ready")
    result = kprof.record_pid(target.pid, *OPTIONS, "--no-interp", cpu_seconds=0.3)
    leaf = result.folded.through(re.compile(r"Chain\.leaf"))
    chain = [re.compile(rf"Chain\.{name}") for name in ("batch", "wrapper", "leaf")]
    assert with_chain(leaf, chain).total + with_chain(leaf, (TRUNCATED, chain[2])).total + \
        with_chain(leaf, (TRUNCATED, *chain[1:])).total == leaf.total > 100
    assert with_chain(leaf, (ANY, *chain)).total > 0.9 * leaf.total
    assert whole(leaf).total >= least_whole * leaf.total


@pytest.mark.parametrize("command, frame", [
    (lambda: ["java", "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Chain::*",
              WORKLOADS / "unwind/Chain.java"], "Interpreter_[j]"),
    # An official build, since Debian's has no symbols.
    (lambda: [*node_command("21"), "--jitless", "-e", "console.log('ready'); for (;;);"],
     "Builtins_InterpreterEntryTrampoline"),
], ids=["java", "node"])
def test_interpreter_keeps_its_name_but_counts_as_unnamed(kprof, spawn, tidily, command, frame):
    program, *words = command()
    target = spawn(*tidily, tool(program), *words, ready="ready")
    result = kprof.record_pid(target.pid, *OPTIONS, "--no-interp", cpu_seconds=0.1)
    frames = sum(stack.count(frame) * count for stack, count in result.folded.stacks.items())
    assert result.stats["causes"]["interpreted"] == frames > 50
    assert result.stats["named_frames"] <= result.stats["frames"] - frames

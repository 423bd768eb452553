"""Stacks are whole, and their frames are the right ones."""

import os
import re
import signal
import struct
from pathlib import Path

import pytest

from harness import build_workload, run, wait_for, wait_for_cpu
from harness.programs import PROGRAMS
from harness.unwind.stacks import (
    CHAINS, LARGE_CHAINS, ROAMING_CHAIN, TRUNCATED, build_shapes, check_shapes, whole, with_chain,
)
from harness.workload import build_with_core

RATE = ("-F", 999, "--no-inline")

# A large stack is cut until kprof has had a turn on a CPU, in which it sends BPF the rules. Its
# priority makes that turn as prompt on a crowded host as on an idle one.
PROMPT, ORDINARY = ("nice", "-n", -20), ("nice", "-n", 20)
FIRST_FEW = 20
FIRST_BYTES = 160 << 10  # of each: a full copy, and both ends of the rest of the stack


@pytest.fixture(scope="module")
def tool_of(tmp_path_factory):
    """Builds a program of workloads/unwind that is linked with kprof's own code."""
    folder = tmp_path_factory.mktemp("unwind")
    return lambda name: build_with_core(f"unwind/{name}.c", folder)


def without_section_headers(program, path):
    image = bytearray(program.read_bytes())
    struct.pack_into("<Q", image, 40, 0)
    struct.pack_into("<HH", image, 60, 0, 0)
    path.write_bytes(image)
    path.chmod(0o755)
    return path


STEPPED = "leaf syscall plt vdso alloca signal altstack assembly generated".split()


@pytest.mark.parametrize("flags, compiler, skipped_calls", [
    ((), None, 2),
    (("-fuse-ld=lld", "-fno-asynchronous-unwind-tables", "-gz"), "clang", 2),
    (("-static",), "musl-gcc", 0),
], ids=["gcc", "lld and .debug_frame", "musl"])
def test_call_chain_is_right_at_every_instruction(tool_of, flags, compiler, skipped_calls):
    program = build_shapes(*flags, cc=compiler)
    *differences, steps = run(tool_of("stepper"), skipped_calls, program, 0, *STEPPED,
                              "noreturn").stdout.splitlines()
    assert int(steps) > 3000
    # Code without tables that leaves by a computed jump may cut a stack, but never falsify it.
    assert not [line for line in differences if not line.startswith("no_unwind_info")]
    assert len(differences) <= (int(steps) // 500 if compiler == "musl-gcc" else 0), differences


@pytest.mark.parametrize("name", ["python3", "c++", "rust"])
def test_eu_stack_agrees_on_a_stopped_process(tool_of, spawn, name):
    pid = spawn(*PROGRAMS[name](60)).pid
    for _ in range(4):
        wait_for_cpu(pid, 0.02)
        os.kill(pid, signal.SIGSTOP)
        wait_for(lambda: ") T " in Path(f"/proc/{pid}/stat").read_text(), "it to stop")
        *ours, end = run(tool_of("backtrace"), pid).stdout.split()
        theirs = run("eu-stack", "-q", "-1", "-p", pid, env={"DEBUGINFOD_URLS": ""}).stdout
        leaf, *returns = (int(text, 16) for text in re.findall(r"0x\w+", theirs))
        assert end == "whole"
        assert [int(text, 16) for text in ours] == [leaf, *(address - 1 for address in returns)]
        os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("mode", ["auto", "copy"])
def test_awkward_stacks_are_whole(kprof, mode):
    # After the huge frame, `auto` walks this process in BPF.
    first = ["huge"] * 4 if mode == "auto" else []
    result = kprof.record(*RATE, "--unwind", mode, "--", *ORDINARY, build_shapes(), 0.1, *first,
                          *CHAINS, prefix=PROMPT)
    check_shapes(result.folded, {**CHAINS, **{shape: LARGE_CHAINS[shape] for shape in first}})
    others = result.folded.where(lambda stack: "hot" not in stack or "in_huge" in stack)
    assert result.folded.count(TRUNCATED) - others.count(TRUNCATED) <= (FIRST_FEW if first else 0)
    assert others.count(TRUNCATED, "in_leaf") == others.count(TRUNCATED, "tiny") == 0
    assert result.folded.count("tiny") == with_chain(result.folded, CHAINS["leaf"]).total
    assert not result.folded.count(TRUNCATED, re.compile("strlen"))
    assert bool(result.stats["walked_samples"]) == (mode == "auto")


def test_auto_and_copy_give_the_same_stacks(kprof):
    shapes = [shape for shape, chain in CHAINS.items() if chain[-1] == "hot"]

    def stacks(mode):
        result = kprof.record(*RATE, "-U", "--unwind", mode, "--", build_shapes(), 0.06,
                              *["huge"] * 6, *shapes)
        chosen = whole(result.folded).ending("hot").where(lambda stack: "in_huge" not in stack)
        return set(chosen.stacks), result.stats["walked_samples"]

    (auto, walked), (copy, _) = stacks("auto"), stacks("copy")
    assert walked > 100
    assert auto == copy and len(copy) == len(shapes)


@pytest.mark.parametrize("shape", LARGE_CHAINS)
def test_large_stack_is_soon_whole_and_is_never_copied(kprof, shape):
    result = kprof.record(*RATE, "--", *ORDINARY, build_shapes(), 0.5, shape, prefix=PROMPT)
    check_shapes(result.folded, {shape: LARGE_CHAINS[shape]})
    cut = result.folded.count(TRUNCATED)
    assert cut <= FIRST_FEW < result.folded.total / 10
    causes = result.stats["causes"]
    assert causes.get("stack_too_large", 0) + causes.get("stack_elsewhere", 0) == cut
    assert result.stats["walked_samples"] > result.stats["copied_samples"]
    # Thinning can leave so few samples that the first ones would make up most of a mean.
    sent = result.stats["samples"] - result.stats["thinned"]
    assert result.stats["sent_bytes_per_sample"] * sent < FIRST_FEW * FIRST_BYTES + sent * 16384


def test_large_stack_is_whole_in_code_that_bpf_has_no_rules_for(kprof):
    result = kprof.record("-F", 999, "-U", "--", *ORDINARY, build_shapes(), 0.3, "roaming",
                          prefix=PROMPT)
    roaming = result.folded.ending("long_assembly")
    assert with_chain(roaming, ROAMING_CHAIN).total == whole(roaming).total
    assert roaming.count(TRUNCATED) <= FIRST_FEW < roaming.total / 10
    assert result.stats["walked_samples"] < roaming.total / 2


def test_copy_alone_marks_large_and_corrupt_stacks(kprof):
    result = kprof.record(*RATE, "--unwind", "copy", "--", build_shapes(), 0.1, *LARGE_CHAINS,
                          "corrupt", "alloca")
    check_shapes(result.folded, {"alloca": CHAINS["alloca"]})
    assert result.folded.ending(TRUNCATED, "in_corrupt", "hot").total
    for cause in ("stack_too_large", "stack_elsewhere", "bad_stack"):
        assert result.stats["causes"][cause] > 10


def test_stack_past_the_greatest_depth_is_marked(kprof):
    result = kprof.record(*RATE, "-U", "--max-depth", 100, "--", build_shapes(), 0.6, "deep")
    assert result.folded.ending(TRUNCATED, *["recurse"] * 99, "hot").total
    assert not whole(result.folded).count("hot")
    assert result.stats["causes"]["max_depth"]


def test_frame_pointer_mode_follows_frame_pointers_alone(kprof):
    def record(flag, *shapes):
        return kprof.record(*RATE, "--unwind", "fp", "--", build_shapes(flag), 0.6, *shapes)

    kept = record("-fno-omit-frame-pointer", "alloca", "deep")
    assert with_chain(kept.folded, CHAINS["alloca"]).total
    assert with_chain(kept.folded, LARGE_CHAINS["deep"]).total
    omitted = record("-fomit-frame-pointer", "thread")
    assert omitted.folded.count("hot") == omitted.folded.count(TRUNCATED, "hot") > 0
    assert omitted.stats["causes"]["no_frame_pointer"]


@pytest.mark.parametrize("flags, compiler, shapes", [
    (("-m32",), None, ["leaf", "alloca", "thread", "recursion", "signal", "syscall", "vdso"]),
    ((), "musl-gcc", ["leaf", "alloca", "signal", "thread", "assembly"]),
], ids=["32-bit", "musl"])
def test_other_kinds_of_program_are_whole(kprof, flags, compiler, shapes):
    result = kprof.record(*RATE, "--", build_shapes(*flags, cc=compiler), 0.08, *shapes)
    check_shapes(result.folded, {shape: CHAINS[shape] for shape in shapes})


def test_32_bit_stack_goes_on_from_a_signal_stack(kprof):
    result = kprof.record(*RATE, "--", build_shapes("-m32"), 0.6, "altstack")
    check_shapes(result.folded, {"altstack": LARGE_CHAINS["altstack"]})


def test_bare_static_program_is_whole_and_each_function_is_one_frame(kprof, tmp_path):
    program = build_shapes("-static", "-Wl,--no-eh-frame-hdr")
    symbols = re.findall(r"^(\w+) [tT] (\w+)$", run("nm", program).stdout, re.M)
    starts = {name: f"[bare+{int(address, 16):#x}]" for address, name in symbols}
    bare = without_section_headers(program, tmp_path / "bare")
    folded = kprof.record(*RATE, "-U", "--", bare, 0.2, "leaf").folded
    chain = [starts[name] for name in ("_start", "main", "in_leaf")]
    assert folded.share(*chain) > 0.9
    assert folded.self_share(starts["in_leaf"], starts["tiny"]) > 0.2


def test_go_stacks_cross_to_c_and_back(kprof):
    program = build_workload("unwind/crossing.go")
    folded = kprof.record("-F", 999, "-U", "--no-inline", "--", program, 0.2).folded
    root = (re.compile("^runtime.goexit"), "runtime.main", "main.main")
    calls_c = (re.compile("^runtime.asmcgocall"), "c_calls_go", "main.calledBack")
    for leaf, chain in {
        "c_spin": (*root, "main.inC", "runtime.cgocall", "c_spin"),
        "main.inVdso": (*root, "main.inVdso"),
        "runtime.gcDrain": (root[0], "runtime.gcBgMarkWorker", "runtime.gcDrain"),
    }.items():
        assert whole(folded).count(leaf) == whole(folded).count(*chain) > 0, leaf
    assert whole(folded).count(*root, "main.inCallback", *calls_c, *calls_c, "main.goSpin")
    assert not whole(folded).count(*calls_c, *calls_c, *calls_c)
    assert whole(folded).count("main.inVdso", re.compile("vdso|clock_gettime"))


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "redis-server"])
def test_everyday_program_is_whole(kprof, name):
    """The benchmark holds longer runs to 99.5%; a short one on a busy host is mostly warm-up."""
    stats = kprof.record("-F", 999, "--no-inline", "--", *PROGRAMS[name](0.5)).stats
    warm_up = sum(stats["causes"].get(cause, 0) for cause in ("stack_too_large", "stack_elsewhere"))
    assert stats["complete_stacks"] + warm_up >= 0.98 * stats["samples"] > 100, stats
    assert warm_up < 0.2 * stats["samples"], stats


def test_tables_in_bpf_stay_within_their_bounds(tool_of):
    assert run(tool_of("eviction")).stdout == "ok\n"

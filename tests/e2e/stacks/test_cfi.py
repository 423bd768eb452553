"""Frames that need more than the tables that compilers of C write, or more than one copy."""

import re

import pytest

from harness import build_workload
from harness.unwind.described import DESCRIBED_CHAINS, check_described, check_sframe
from harness.unwind.stacks import LARGE_CHAINS, TRUNCATED, build_shapes, whole, with_chain

RATE = ("-F", 999, "-U", "--no-inline")


def test_any_register_and_any_expression_lead_through_a_copy(kprof):
    shapes = ("register", "loop")
    result = kprof.record(*RATE, "--unwind", "copy", "--", build_workload("unwind/described.c"),
                          0.1, *shapes)
    check_described(result.folded, shapes, 1)


def test_bpf_follows_expressions_to_other_stacks(kprof):
    result = kprof.record(*RATE, "--", build_workload("unwind/described.c"), 0.3, *DESCRIBED_CHAINS)
    check_described(result.folded, DESCRIBED_CHAINS, 0.5)
    assert result.stats["walked_samples"] > 0.6 * result.stats["samples"]


def test_brief_processes_are_whole_on_their_way_back_from_another_stack(kprof):
    loop = f"for i in $(seq 150); do {build_workload('unwind/described.c')} 0.001 back; done"
    folded = kprof.record(*RATE, "--", "nice", "-n", 20, "sh", "-c", loop,
                          prefix=("nice", "-n", -20)).folded
    chain = ("main", "in_back", "on_other_stack", "away", "on_other_stack", "hot")
    assert with_chain(whole(folded), chain).total > 0.7 * folded.count("hot") > 30


def test_openssl_is_whole_in_its_usual_cipher(kprof):
    folded = kprof.record(*RATE, "--", build_workload("unwind/gcm.c", "-lcrypto")).folded
    assert whole(folded).count("main", "seal", "EVP_EncryptUpdate") > 0.9 * folded.total


def test_go_grows_a_stack_under_the_goroutine_that_needs_it(kprof):
    folded = kprof.record(*RATE, "--", build_workload("unwind/growing.go"), 0.6).folded
    copying = whole(folded).through("runtime.copystack").through("runtime.newstack")
    morestack = re.compile("^runtime.morestack")
    assert copying.count(re.compile("^runtime.goexit"), morestack) == copying.total
    assert copying.count("main.grower", "main.descend", morestack) > 0.9 * copying.total > 20
    assert not folded.count("main.descend", morestack, "runtime.schedule")


def test_short_run_of_go_is_whole(kprof):
    folded = kprof.record(*RATE, "--", build_workload("unwind/crossing.go"), 0.03).folded
    assert folded.count("c_spin") and folded.count(TRUNCATED) <= 1


def test_sframe_alone_leads_through_a_frame(kprof):
    folded = kprof.record(*RATE, "--", build_workload("unwind/small_table.c")).folded
    assert with_chain(whole(folded), ("main", "by_table", "hot")).total == folded.count("hot") > 0


def test_sframe_agrees_with_dwarf_at_every_address(tmp_path):
    assert check_sframe(tmp_path)


@pytest.mark.parametrize("count, kilobytes", [(256, 80), (1, 1000)])
def test_large_stacks_are_whole_in_any_number_of_processes(kprof, count, kilobytes):
    folded = kprof.record(*RATE, "--", build_workload("unwind/crowd.c"), count, kilobytes,
                          0.003 if count > 1 else 0.2).folded
    chain = ("main", *["descend"] * (kilobytes // 8), "hot")
    assert with_chain(whole(folded), chain).total > 0.9 * folded.count("hot") > 100


@pytest.mark.parametrize("shape", ["huge", "altstack"])
def test_first_sample_of_a_large_stack_is_whole(kprof, shape):
    folded = kprof.record("-F", 99, "-U", "--no-inline", "--", build_shapes(), 0.15, shape).folded
    assert with_chain(whole(folded), LARGE_CHAINS[shape]).total == folded.count("hot") > 0

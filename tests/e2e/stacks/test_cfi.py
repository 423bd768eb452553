"""Frames that need more of DWARF's call frame information than compilers of C use."""

import re

from harness import build_workload
from harness.described import DESCRIBED_CHAINS, check_described
from harness.stacks import whole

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

"""Code without tables, on each kernel and architecture. tests/e2e/stacks has real programs."""

import pytest

from harness.unwind.untabled import (
    FIBERS, KNOWABLE, build_untabled, check_deep, check_fiber, check_knowable, check_opaque_is_cut,
)
from harness.vm import SKIP_STALLS


def record(vm, seconds, *arguments):
    program = vm.put(build_untabled(SKIP_STALLS))
    return vm.record("-F", 199, "-U", "--no-inline", "--", program, seconds, *arguments)


def test_generated_frame_is_found_or_cut_but_never_skipped(vm):
    result = record(vm, 0.2, "generated", *KNOWABLE, "opaque")
    check_knowable(result.folded, least_whole=0.8)
    check_opaque_is_cut(result, "no_frame_pointer")


def test_bpf_walks_generated_code_by_the_rules_that_it_is_given(vm):
    check_deep(record(vm, 1.5, "generated", "deep"), least_whole=0.2)


@pytest.mark.parametrize("shape", FIBERS)
def test_fiber_is_whole_however_it_was_started(vm, shape):
    check_fiber(record(vm, 0.3, "file", shape).folded, shape, least_whole=0.8)

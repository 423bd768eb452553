"""With the default sampling, each size of block is reported within 10% for each allocator."""

import pytest

from harness.allocators import ALLOCATORS, check_sizes


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_size_is_within_a_tenth(kprof, allocator):
    errors = check_sizes(kprof, allocator, rounds=200, margin=0.1)
    print(f"{allocator}: at most {max(map(abs, errors.values())):.1%} off")

# The longer tests of --alloc and --leaks.

.PHONY: test-heap

test-heap: all ## totals for each allocator, and heaptrack's stacks; as root, with install-deps.sh bench
	$(Q)$(PYTEST) tests/peers/test_allocators.py tests/peers/test_heaptrack.py

# --alloc and --leaks beside a tool that sees every call.

.PHONY: test-heaptrack

test-heaptrack: all ## their top stacks are heaptrack's, as root; needs scripts/install-deps.sh bench
	$(Q)$(PYTEST) tests/peers/test_heaptrack.py

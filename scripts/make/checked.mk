# The VM tests and a stress test, on a kernel with type tags, lockdep and KASAN.

.PHONY: test-checked

test-checked: all ## test-vm and a stress test on a Clang kernel; needs scripts/install-deps.sh checked
	$(Q)KPROF_KERNELS=6.12-checked $(PYTEST) tests/vm

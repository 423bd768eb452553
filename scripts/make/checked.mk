# The VM tests and a stress test, on a kernel with type tags, lockdep and KASAN.

.PHONY: test-checked

# That small kernel has no btrfs, overlayfs or core dumps.
NOT_ON_CHECKED := --ignore tests/vm/test_snapshots.py --deselect tests/vm/test_record.py::test_a_crash

test-checked: all ## test-vm and a stress test on a Clang kernel; needs scripts/install-deps.sh checked
	$(Q)KPROF_KERNELS=6.12-checked $(PYTEST) $(NOT_ON_CHECKED) tests/vm

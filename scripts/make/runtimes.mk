# The tests of the releases of runtimes that Debian 12 does not install.

.PHONY: test-runtimes test-runtimes-arm64

test-runtimes: all ## other releases of each runtime, as root; needs micromamba; T= as for test-e2e
	$(Q)scripts/install-deps.sh runtimes
	$(Q)$(PYTEST) tests/runtimes
	+$(Q)$(if $(T),,$(MAKE) test-runtimes-arm64)

test-runtimes-arm64: arm64 ## Debian's Java for arm64, in the VM; needs scripts/install-deps.sh arm64
	$(Q)KPROF_ARCH=arm64 $(PYTEST) tests/runtimes/test_*_in_vm.py

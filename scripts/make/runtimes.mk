# The tests of the releases of Java, Node and .NET that Debian 12 does not install.

.PHONY: test-runtimes

test-runtimes: all ## other releases of Java, Node and .NET, as root; needs micromamba; T= as for test-e2e
	$(Q)scripts/install-deps.sh runtimes
	$(Q)$(PYTEST) tests/runtimes

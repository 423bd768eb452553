# Exports, opened by other tools that CI cannot install.

.PHONY: test-viewers

test-viewers: all ## the Firefox Profiler's own tool reads -f firefox, as root; needs micromamba
	$(Q)$(PYTEST) tests/peers/test_firefox_profiler.py

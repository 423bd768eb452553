# Exports, opened by other tools that CI cannot install.

.PHONY: test-viewers

test-viewers: all web-modules ## the Firefox Profiler's own tool reads -f firefox, and every test of the page in both browsers, as root; needs micromamba
	$(Q)KPROF_ALL_IN_FIREFOX=1 $(PYTEST) tests/peers/test_firefox_profiler.py \
		tests/e2e/reports/test_report_page.py

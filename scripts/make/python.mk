# The tests of Python that need conda-forge's builds, which micromamba fetches into the tests' cache.

.PHONY: test-python

PYTHONS ?= 3.10 3.11 3.12 3.13

test-python: all ## each of PYTHONS, and py-spy as a second opinion, as root; needs micromamba
	$(Q)KPROF_PYTHONS='$(PYTHONS)' $(PYTEST) tests/e2e/runtimes/test_python.py tests/peers/test_python_builds.py

# The tests of advice that need conda-forge's runtimes, or a build of Debian's LuaJIT.

.PHONY: test-advice

test-advice: all ## advice on .NET, old Java and LuaJIT is followed, as root; needs micromamba
	$(Q)$(PYTEST) tests/peers/test_advice_on_runtimes.py

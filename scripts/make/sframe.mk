# The versions of .sframe that Debian's assembler does not write.

.PHONY: test-sframe

test-sframe: all ## .sframe from newer binutils agrees with DWARF; needs micromamba
	$(Q)$(PYTEST) tests/peers/test_sframe_versions.py

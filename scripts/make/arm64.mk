# Building for arm64 on another architecture, against Debian's arm64 packages unpacked in a cache.

.PHONY: bpf-arm64 arm64 test-arm64

ARM64_TOOLS := aarch64-linux-gnu-

bpf-arm64:
	+$(Q)$(MAKE) BUILD=$(BUILD)/arm64-bpf ARCH=arm64 generated

arm64: ## cross-build into build/arm64; needs scripts/install-deps.sh arm64
	+$(Q)root=$$(KPROF_ARCH=arm64 $(HARNESS).sysroot) && $(MAKE) BUILD=$(BUILD)/arm64 \
		CROSS_COMPILE=$(ARM64_TOOLS) CC="$(ARM64_TOOLS)gcc --sysroot=$$root" all \
		$(BUILD)/arm64/kprof-toy

test-arm64: all arm64 ## end-to-end tests in an emulated arm64 machine; T= as for test-vm
	$(Q)KPROF_ARCH=arm64 $(PYTEST) tests/vm

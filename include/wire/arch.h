/* What BPF and userspace must agree on about the processor. Registers go by their DWARF numbers. */
#pragma once

#include "wire/types.h"

#if defined(__TARGET_ARCH_x86) || (!defined(__TARGET_ARCH_arm64) && defined(__x86_64__))
#define ARCH_X86_64 1
#define ARCH_REG_FP 6
#define ARCH_REG_SP 7
#define ARCH_REG_IP 16
#define ARCH_REG_COUNT 17
#elif defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define ARCH_ARM64 1
#define ARCH_REG_FP 29
#define ARCH_REG_LR 30
#define ARCH_REG_SP 31
#define ARCH_REG_IP 32
#define ARCH_REG_COUNT 33
#define ARM32_REG_FP 11
#else
#error "kprof runs on x86-64 and arm64"
#endif

struct user_regs {
	__u64 r[ARCH_REG_COUNT];
};

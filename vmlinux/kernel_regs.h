/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Saved registers. These layouts are part of the kernel's stable interface. */
#pragma once

#include "kernel_types.h"

#ifdef __TARGET_ARCH_x86
struct saved_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};
#else
struct saved_regs {
	__u64 x[31], sp, ip, pstate;
};
#endif

/* What a perf event's program is given. */
struct bpf_perf_event_data {
	struct saved_regs regs;
	__u64 sample_period, addr;
};

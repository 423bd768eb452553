/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A task's user registers, on each architecture. They are read from where the kernel saved them on
 * entry, so they are right also for a sample in the kernel, and are stored by their DWARF numbers.
 */
#pragma once

#include "fields.h"

#if OLD_KERNEL

#define KERNEL_THREAD_STACK_BYTES 16384 /* on x86-64; KASAN doubles it */

/* Where they lie in each task's kernel stack: at its top, unless the helper knows better. */
static __always_inline __u64 saved_regs_offset(void)
{
	struct task_struct *task;

	if (!settings.has_task_regs)
		return (KERNEL_THREAD_STACK_BYTES
			<< bpf_core_field_exists(struct task_struct, kasan_depth)) -
		       sizeof(struct saved_regs);
	task = bpf_get_current_task_btf();
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): libbpf declares it as a number */
	return address_of((void *)bpf_task_pt_regs(task)) - (__u64)FIELD(task, stack);
}

static __always_inline const struct saved_regs *task_saved_regs(struct task_struct *task)
{
	return FIELD(task, stack) + saved_regs_offset();
}

#else

/* Where the kernel saved them when the task last left user mode. */
static __always_inline const struct saved_regs *task_saved_regs(struct task_struct *task)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): libbpf declares it as a number */
	return (const struct saved_regs *)bpf_task_pt_regs(task);
}

#endif

#ifdef ARCH_X86_64

/* A leaf function may keep data this far below the stack pointer. */
#define RED_ZONE_BYTES 128
#define USER32_CS 0x23

static __always_inline __u64 task_thread_pointer(struct task_struct *task)
{
	return FIELD(task, thread.fsbase);
}

static __always_inline void sample_read_regs(struct sample_record *sample, struct task_struct *task)
{
	const struct saved_regs *saved = task_saved_regs(task);
	__u64 *r = sample->regs.r;

	r[0] = FIELD(saved, ax), r[1] = FIELD(saved, dx), r[2] = FIELD(saved, cx),
	r[3] = FIELD(saved, bx);
	r[4] = FIELD(saved, si), r[5] = FIELD(saved, di), r[6] = FIELD(saved, bp),
	r[7] = FIELD(saved, sp);
	r[8] = FIELD(saved, r8), r[9] = FIELD(saved, r9), r[10] = FIELD(saved, r10),
	r[11] = FIELD(saved, r11);
	r[12] = FIELD(saved, r12), r[13] = FIELD(saved, r13), r[14] = FIELD(saved, r14),
	r[15] = FIELD(saved, r15);
	r[ARCH_REG_IP] = FIELD(saved, ip);
	if ((__u16)FIELD(saved, cs) == USER32_CS)
		sample->flags |= SAMPLE_32_BIT;
}

#else

#define RED_ZONE_BYTES 0
#define PSR_MODE32_BIT 0x10
#define ARM32_REG_SP 13
#define ARM32_REG_LR 14

static __always_inline __u64 task_thread_pointer(struct task_struct *task)
{
	return FIELD(task, thread.uw.tp_value);
}

static __always_inline void sample_read_regs(struct sample_record *sample, struct task_struct *task)
{
	const struct saved_regs *saved = task_saved_regs(task);
	__u64 *r = sample->regs.r;

	bpf_probe_read_kernel(r, sizeof(sample->regs), saved);
	if (FIELD(saved, pstate) & PSR_MODE32_BIT) {
		sample->flags |= SAMPLE_32_BIT;
		r[ARCH_REG_FP] = r[ARM32_REG_FP];
		r[ARCH_REG_SP] = r[ARM32_REG_SP];
		r[ARCH_REG_LR] = r[ARM32_REG_LR];
	}
}

#endif

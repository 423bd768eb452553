/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A task's user registers, on each architecture. They are read from where the kernel saved them on
 * entry, so they are right also for a sample in the kernel, and are stored by their DWARF numbers.
 */
#pragma once

#include "common.h"

/* Where the kernel saved them when the task last left user mode. */
static __always_inline const struct saved_regs *task_saved_regs(struct task_struct *task)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): libbpf declares it as a number */
	return (const struct saved_regs *)bpf_task_pt_regs(task);
}

#ifdef ARCH_X86_64

/* A leaf function may keep data this far below the stack pointer. */
#define RED_ZONE_BYTES 128
#define USER32_CS 0x23

static __always_inline __u64 task_thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

static __always_inline void sample_read_regs(struct sample_record *sample, struct task_struct *task)
{
	const struct saved_regs *saved = task_saved_regs(task);
	__u64 *r = sample->regs.r;

	r[0] = saved->ax, r[1] = saved->dx, r[2] = saved->cx, r[3] = saved->bx;
	r[4] = saved->si, r[5] = saved->di, r[6] = saved->bp, r[7] = saved->sp;
	r[8] = saved->r8, r[9] = saved->r9, r[10] = saved->r10, r[11] = saved->r11;
	r[12] = saved->r12, r[13] = saved->r13, r[14] = saved->r14, r[15] = saved->r15;
	r[ARCH_REG_IP] = saved->ip;
	if ((__u16)saved->cs == USER32_CS)
		sample->flags |= SAMPLE_32_BIT;
}

#else

#define RED_ZONE_BYTES 0
#define PSR_MODE32_BIT 0x10
#define ARM32_REG_SP 13
#define ARM32_REG_LR 14

static __always_inline __u64 task_thread_pointer(struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

static __always_inline void sample_read_regs(struct sample_record *sample, struct task_struct *task)
{
	const struct saved_regs *saved = task_saved_regs(task);
	__u64 *r = sample->regs.r;

	bpf_probe_read_kernel(r, sizeof(sample->regs), saved);
	if (saved->pstate & PSR_MODE32_BIT) {
		sample->flags |= SAMPLE_32_BIT;
		r[ARCH_REG_FP] = r[ARM32_REG_FP];
		r[ARCH_REG_SP] = r[ARM32_REG_SP];
		r[ARCH_REG_LR] = r[ARM32_REG_LR];
	}
}

#endif

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reads of the kernel's structures. Before Linux 5.11 the current task is only a number to the
 * verifier, so the build for old kernels (common.h) reads each field through a helper. Code that
 * the clock runs must therefore write FIELD(task, pid) for task->pid.
 */
#pragma once

#include "common.h"

#if OLD_KERNEL

#define FIELD(pointer, field)                                                                      \
	({                                                                                         \
		__auto_type at_ = &(pointer)->field;                                               \
		__typeof__((void)0, *at_) value_;                                                  \
                                                                                                   \
		bpf_probe_read_kernel(&value_, sizeof(value_), at_);                               \
		value_;                                                                            \
	})

/* The helper gives zeros for what it cannot read. */
#define FIELD_OR_ZERO(pointer, field) FIELD(pointer, field)

static __always_inline struct task_struct *current_task(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): only for reads through a helper */
	return (struct task_struct *)bpf_get_current_task();
}

#else

#define FIELD(pointer, field) ((pointer)->field)

/*
 * A field behind a kernel pointer, or 0 if that is NULL. Where the kernel's BTF has type tags, the
 * verifier takes each __rcu pointer as one that may be NULL, except for a list that varies by
 * version. Use this for any pointer but a task's mm and group_leader, which have no tag.
 */
#define FIELD_OR_ZERO(pointer, field)                                                              \
	({                                                                                         \
		__auto_type checked_ = (pointer);                                                  \
		checked_ ? checked_->field : 0;                                                    \
	})

static __always_inline struct task_struct *current_task(void)
{
	return bpf_get_current_task_btf();
}

#endif

#define MM_FIELD(task, field) FIELD(FIELD(task, mm), field)
#define LEADER_FIELD(task, field) FIELD(FIELD(task, group_leader), field)

/* The verifier converts no pointer to a number, but it allows a copy of one. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 addr = 0;

	bpf_probe_read_kernel(&addr, sizeof(addr), &pointer);
	return addr;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The key by which both the main object and the runtimes' parts find the current process. */
#pragma once

#include "common.h"
#include "wire/runtime_tables.h"

static __always_inline struct runtime_key runtime_key_of_current(void)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	return (struct runtime_key){ task->mm->start_code, task->mm->start_stack };
}

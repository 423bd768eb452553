/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The key by which both the main object and the runtimes' parts find the current process. */
#pragma once

#include "fields.h"
#include "wire/runtime_tables.h"

static __always_inline struct runtime_key runtime_key_of_current(void)
{
	const struct task_struct *task = current_task();

	return (struct runtime_key){ MM_FIELD(task, start_code), MM_FIELD(task, start_stack) };
}

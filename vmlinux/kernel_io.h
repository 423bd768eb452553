/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A task's counts of I/O, as in /proc/PID/io. They need CONFIG_TASK_XACCT. */
#pragma once

#include "kernel_types.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_io_accounting {
	__u64 rchar, wchar, syscr, syscw;
};

struct task_struct___io {
	struct task_io_accounting ioac;
};

#pragma clang attribute pop

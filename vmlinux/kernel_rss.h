/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The counters of a process's resident pages, which Linux 6.2 gave a new layout. */
#pragma once

#include "kernel_types.h"

#define MM_ANONPAGES 1
#define MM_SWAPENTS 2
#define NR_MM_COUNTERS 4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct___users {
	struct {
		int counter;
	} mm_users;
};

struct percpu_counter {
	__s64 count;
	__s32 *counters;
};

struct mm_struct___percpu {
	struct percpu_counter rss_stat[NR_MM_COUNTERS];
};

struct mm_rss_stat {
	struct {
		__s64 counter;
	} count[NR_MM_COUNTERS];
};

struct mm_struct___atomic {
	struct mm_rss_stat rss_stat;
};

struct task_rss_stat {
	int events;
	int count[NR_MM_COUNTERS];
};

struct task_struct___cached_rss {
	struct task_rss_stat rss_stat;
};

struct bpf_array {
	void *pptrs[1];
};

#pragma clang attribute pop

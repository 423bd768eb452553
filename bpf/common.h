/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What every BPF file needs: the helpers, and the state that wire/control.h describes. `settings`
 * is constant to the verifier, which therefore drops the branches that a run does not take.
 *
 * Each object is built twice. With OLD_KERNEL it uses nothing that Linux 5.10 lacks, except in the
 * programs that capture/host/bpf_features.h keeps from such a kernel. fields.h, loop.h and
 * try_lock.h hold most of the difference.
 */
#pragma once

#ifndef OLD_KERNEL
#define OLD_KERNEL 0
#endif

#include "kernel_file.h"
#include "kernel_regs.h"
#include "kernel_rss.h"
#include "kernel_task.h"
#include "wire/control.h"
#include "wire/probes.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

const volatile struct settings settings = { 0 };
struct shared_state shared = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct counters);
} counters SEC(".maps");

/* The value of an array that has just one. */
static __always_inline void *only_value(void *map)
{
	const __u32 key = 0;

	return bpf_map_lookup_elem(map, &key);
}

/* From Clang 20 on, __sync_fetch_and_add() is an instruction that Linux 5.10 lacks. */
#define ATOMIC_ADD(pointer, amount) ((void)__atomic_fetch_add(pointer, amount, __ATOMIC_RELAXED))

/* Atomic, since one program can interrupt another on the same CPU. */
#define COUNT(field, amount)                                                                       \
	do {                                                                                       \
		struct counters *counters_ = only_value(&counters);                                \
		if (counters_)                                                                     \
			ATOMIC_ADD(&counters_->field, amount);                                     \
	} while (0)

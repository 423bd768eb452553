/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A runtime's BPF part: bpf/runtime/NAME.bpf.c, an object that is loaded when the runtime's first
 * process appears, and that kprof's programs then call for each sample of such a process.
 *
 * It declares its map with RUNTIME_LAYOUTS(), and its programs by way of side_stack.h, step.h or
 * both. A map that has the name of one in the main object is that map. Any other is the part's own,
 * and if it has no `max_entries` it gets an entry for each slot of scratch space. A part is given a
 * copy of `settings`, but does not see the main object's variables.
 */
#pragma once

#include "runtime/key.h"
#include "scratch.h"

#pragma GCC poison shared

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/*
 * For a part that is too large to verify unless its functions that take pointers are verified on
 * their own. A kernel before Linux 5.13 does not load it, so userspace does its steps.
 */
#define PART_NEEDS_POINTER_ARGUMENTS const volatile bool needs_pointer_arguments = true

/* `layout_type` is what attach() gives as the instance's layout. It starts with `__u64 identity`.
 */
#define RUNTIME_LAYOUTS(layout_type)                                                               \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_LRU_HASH);                                               \
		__uint(max_entries, RUNTIME_PROCESSES_MAX);                                        \
		__type(key, struct runtime_key);                                                   \
		__type(value, layout_type);                                                        \
	} layouts SEC(".maps")

/* The current process's layout, or NULL. */
#define runtime_layout()                                                                           \
	({                                                                                         \
		const struct runtime_key key_ = runtime_key_of_current();                          \
		(const __typeof__(*layouts.value) *)bpf_map_lookup_elem(&layouts, &key_);          \
	})

#define PART_PROGRAM(section, name, run)                                                           \
	SEC(section)                                                                               \
	int name(void *ctx)                                                                        \
	{                                                                                          \
		run(scratch_find(ctx));                                                            \
		return 0;                                                                          \
	}                                                                                          \
	struct swallow_semicolon

/* One job's program for each kind of caller. The loader knows them by these names. */
#define PART_PROGRAMS(job, run)                                                                    \
	PART_PROGRAM("perf_event", job##_at_event, run);                                           \
	PART_PROGRAM("tp_btf/sched_switch", job##_at_switch, run);                                 \
	PART_PROGRAM("tp_btf/sched_waking", job##_at_waking, run);                                 \
	PART_PROGRAM("raw_tp", job##_at_raw, run);                                                 \
	PART_PROGRAM("tracepoint", job##_at_trace, run);                                           \
	PART_PROGRAM("uprobe", job##_at_uprobe, run);                                              \
	PART_PROGRAM("kprobe", job##_at_probe, run)

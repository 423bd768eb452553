/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Calls the BPF parts (part.h) of a process's runtimes, which may be loaded long after the caller.
 *
 * A tail call from a function replaces only that function, so the part returns to its caller, as
 * from an ordinary call. If the part is not loaded, the call does nothing. Only the context is
 * passed; the rest goes by way of the sample's slot. The kernel sets two limits: 33 tail calls for
 * one sample, and under 256 bytes of stack in the calling program.
 */
#pragma once

#include "runtime/key.h"
#include "scratch.h"

struct part_array {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, RUNTIMES_MAX *RUNTIME_JOB_COUNT);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
};

/* One for each type of program that walks stacks. capture/bpf/runtime_parts.c fills them. */
struct part_array parts_at_event SEC(".maps");
struct part_array parts_at_switch SEC(".maps");
struct part_array parts_at_waking SEC(".maps");
struct part_array parts_at_raw SEC(".maps");
struct part_array parts_at_trace SEC(".maps");
struct part_array parts_at_probe SEC(".maps");
struct part_array parts_at_uprobe SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, RUNTIME_PROCESSES_MAX);
	__type(key, struct runtime_key);
	__type(value, struct side_stack_readers);
} side_stack_readers SEC(".maps");

/*
 * The function that the part replaces. The compiler must assume that it returns anything and
 * changes anything, since what runs is the part.
 */
static __noinline int runtime_call(void *ctx, void *parts, __u32 index)
{
	int result = 0;

	bpf_tail_call(ctx, parts, index);
	barrier_var(result);
	return result;
}

/*
 * Names that are read after a sample are lost if the process ends first. So its samples wait for
 * the reader no longer than this share of its age, which bounds that loss. An old process wakes
 * nobody, since the reader comes by itself.
 */
#define LATE_NAMES_AGE_PER_WAIT 256
#define LATE_NAMES_WAIT_MIN_NS 5000000ULL
#define LATE_NAMES_WAIT_MAX_NS 200000000ULL

__u64 late_names_woken_ns = 0;

static __always_inline void late_names_wake_reader(struct scratch *scratch)
{
	const __u64 now_ns = scratch->sample.header.time_ns;
	const __u64 wait_ns = (now_ns - scratch->sample.start_time_ns) / LATE_NAMES_AGE_PER_WAIT;

	if (wait_ns < LATE_NAMES_WAIT_MAX_NS &&
	    now_ns > late_names_woken_ns + LATE_NAMES_WAIT_MIN_NS + wait_ns) {
		late_names_woken_ns = now_ns;
		scratch->state.is_urgent = true;
	}
}

/* Adds the side stacks of the current task to its sample. */
static __always_inline void side_stacks_add(void *ctx, struct part_array *parts,
					    struct scratch *scratch)
{
	const struct runtime_key key = runtime_key_of_current();
	const struct side_stack_readers *readers = bpf_map_lookup_elem(&side_stack_readers, &key);

	if (!readers)
		return;
	if (readers->is_named_late)
		late_names_wake_reader(scratch);
	scratch_begin_part(scratch);
	for (__u32 i = 0; i < SIDE_STACKS_MAX && i < readers->count; i++)
		runtime_call(ctx, parts,
			     RUNTIME_PROGRAM_INDEX(readers->runtimes[i], RUNTIME_JOB_SIDE_STACK));
	scratch_end_part(scratch, PART_SIDE_STACKS);
}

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

/* Adds the side stacks of the current task to its sample. */
static __always_inline void side_stacks_add(void *ctx, struct part_array *parts,
					    struct scratch *scratch)
{
	const struct runtime_key key = runtime_key_of_current();
	const struct side_stack_readers *readers = bpf_map_lookup_elem(&side_stack_readers, &key);

	if (!readers)
		return;
	scratch_begin_part(scratch);
	for (__u32 i = 0; i < SIDE_STACKS_MAX && i < readers->count; i++)
		runtime_call(ctx, parts,
			     RUNTIME_PROGRAM_INDEX(readers->runtimes[i], RUNTIME_JOB_SIDE_STACK));
	scratch_end_part(scratch, PART_SIDE_STACKS);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Adds the frames of the interpreter that the current task runs, if userspace has found one. */
#pragma once

#include "runtime/python.h"

/* Nothing is deleted, as a process's children may outlive it. Userspace puts back what falls out.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, INTERP_LAYOUTS_MAX);
	__type(key, struct interp_key);
	__type(value, struct interp_layout);
} interp_layouts SEC(".maps");

__noinline int interp_add(__u32 slot)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct interp_key key = { task->mm->start_code, task->mm->start_stack };
	struct draft *draft = draft_at(slot);
	const struct interp_layout *layout;
	struct interp_part *part;

	if (!settings.read_interpreters || !settings.has_loop || !draft)
		return 0;
	layout = bpf_map_lookup_elem(&interp_layouts, &key);
	if (!layout)
		return 0;
	part = draft_room(draft, sizeof(*part));
	if (!part)
		return 0;
	draft->used_bytes += sizeof(*part);
	draft->sample.interp_bytes = sizeof(*part);
	part->identity = layout->identity;
	part->end = layout->kind == INTERP_PYTHON ? python_walk(slot, &draft->sample, layout)
						  : INTERP_NO_FRAMES;
	return 0;
}

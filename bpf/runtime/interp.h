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
	struct scratch *scratch = scratch_at(slot);
	const struct interp_layout *layout;
	struct interp_part *part;

	if (!settings.read_interpreters || !settings.has_loop || !scratch)
		return 0;
	layout = bpf_map_lookup_elem(&interp_layouts, &key);
	if (!layout)
		return 0;
	scratch_begin_part(scratch);
	part = scratch_room(scratch, sizeof(*part));
	if (part) {
		scratch_commit(scratch, sizeof(*part));
		part->identity = layout->identity;
		part->end = layout->kind == INTERP_PYTHON
				    ? python_walk(slot, &scratch->sample, layout)
				    : INTERP_NO_FRAMES;
	}
	scratch_end_part(scratch, PART_INTERP);
	return 0;
}

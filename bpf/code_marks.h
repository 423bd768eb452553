/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What BPF remembers of a process by itself, before userspace has told it anything. Processes may
 * share an entry, and then each looks new.
 */
#pragma once

#include "fields.h"

#define CODE_MARKS 4096

/* In so many of a process's first samples, BPF looks for Go's runtime. */
#define YOUNG_SAMPLES 64

struct code_mark {
	__u64 mark;	     /* of the process, and of how much code it has */
	__u32 young_samples; /* that are left until it counts as known */
	__u32 runs_go;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, CODE_MARKS);
	__type(key, __u32);
	__type(value, struct code_mark);
} code_marks SEC(".maps");

static __always_inline struct code_mark *code_mark_of(struct task_struct *task)
{
	const __u32 index = (__u32)FIELD(task, tgid) % CODE_MARKS;

	return bpf_map_lookup_elem(&code_marks, &index);
}

/*
 * Whether the process is new, or has mapped code since its last sample. The reader must then open
 * its files while it lives. Waking the reader from the side band would do that too, but at a cost
 * to every exec on the host, sampled or not.
 */
static __always_inline bool has_new_code(struct task_struct *task)
{
	const __u64 mark = LEADER_FIELD(task, start_time) ^ FIELD(task, self_exec_id) << 56 ^
			   MM_FIELD(task, exec_vm) << 32;
	struct code_mark *last = code_mark_of(task);

	if (!last || last->mark == mark)
		return false;
	*last = (struct code_mark){ .mark = mark, .young_samples = YOUNG_SAMPLES };
	return true;
}

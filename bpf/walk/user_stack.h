/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Adds the current task's user stack to a sample that has its registers. */
#pragma once

#include "runtime/interp.h"
#include "walk/stack_copy.h"
#include "walk/stack_walk.h"

#define KERNEL_WALK_BYTES (SAMPLE_KERNEL_FRAMES_MAX * sizeof(__u64))

/* The kernel's own walk of frame pointers reads memory in a way that is safe everywhere. */
static __always_inline void user_stack_by_kernel(void *ctx, struct draft *draft)
{
	void *room = draft_room(draft, KERNEL_WALK_BYTES);
	const long size = room ? bpf_get_stack(ctx, room, KERNEL_WALK_BYTES, BPF_F_USER_STACK) : 0;

	draft->sample.flags |= SAMPLE_KERNEL_WALKED;
	if (size > 0) {
		draft->sample.walked_frames = size / sizeof(__u64);
		draft->used_bytes += size;
	}
}

static __always_inline void user_stack_add(void *ctx, struct draft *draft, __u32 slot)
{
	bool is_walked;

	if (draft->sample.flags & SAMPLE_NO_USER_STACK || !draft->sample.pid)
		return;
	if (settings.no_user_reads) {
		user_stack_by_kernel(ctx, draft);
		return;
	}
	is_walked = settings.walk && stack_walk(slot);
	if (settings.read_interpreters)
		interp_add(slot);
	if (is_walked)
		return;
	stack_copy(slot);
	if (settings.walk)
		stack_walk_ask_for_rules(slot);
}

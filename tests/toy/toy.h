/*
 * A made-up runtime that uses every hook of runtime/runtime.h, and so the shortest example of them.
 * tests/workloads/runtime/toy_vm.c is its virtual machine, and build/kprof-toy is kprof with it in
 * the table. This is what its BPF part and its userspace share.
 */
#pragma once

#include "walk/code_claim.h"
#include "walk/unwind_step.h"
#include "wire/runtime_tables.h"

#define TOY_NAME_BYTES 16
#define TOY_FRAMES_MAX 16

struct toy_layout {
	__u64 identity;
	__u64 top_addr; /* of the pointer to the innermost struct toy_frame */
};

/* In the target, a frame of the side stack. In a sample, an item. */
struct toy_frame {
	__u64 previous;
	char name[TOY_NAME_BYTES];
};

enum toy_note {
	TOY_NOTE_METHOD, /* its name, in 8 bytes */
	TOY_NOTE_IN_BPF,
};

/* A compiled frame that is in a call has two words: its method, and its return address. */
UNWIND_INLINE enum unwind_end toy_step(struct unwind_state *state, struct unwind_memory *memory,
				       struct frame_note *note)
{
	const __u64 sp = state->regs.r[ARCH_REG_SP];
	__u64 method = 0, ip = 0;

	if (state->is_interrupted)
		return UNWIND_NO_RULE;
	if (!unwind_read_word(memory, sp, &method) || !unwind_read_word(memory, sp + 8, &ip))
		return UNWIND_UNREADABLE;
	note->words[TOY_NOTE_METHOD] = method;
	unwind_move(state, ip, sp + 16, 0);
	return UNWIND_GOES_ON;
}

/* One sample's walk in userspace: checks the frames that the kernel found, and finds the rest. */
#pragma once

#include "unwind/rules/rule_cache.h"
#include "unwind/stack_memory.h"
#include "unwind/unwinder.h"

/* Which rule a frame needed. */
struct rule_use {
	uint64_t file_off;
	uint32_t code_serial; /* as in struct cached_rule */
};

struct walk {
	/* The owner sets these. Both arrays have room for `max_depth`. */
	struct rule_cache *rules;
	struct unwind_frame *frames;
	struct rule_use *uses; /* only from `checked_count` on */
	size_t max_depth;
	bool is_fp_only;
	uint64_t code_mask;

	size_t count;
	size_t checked_count; /* of the frames: those that the kernel found */

	const struct process *process;
	const struct sample_record *sample;
	const struct mapping *mapping; /* the last that was found */
	bool has_left_stack;	       /* a signal frame has led to a stack outside the copy */
	struct unwind_state state;
	struct unwind_memory memory;
};

/* Whether BPF knew of a frame's mapping as it is now, when it walked the sample. */
typedef bool walk_was_known_fn(void *ctx, const struct sample_record *sample,
			       const struct unwind_frame *frame);

/* Fills in the frames, and tells why they are not the whole stack. */
enum cause walk_run(struct walk *walk, const struct process *process,
		    const struct sample_record *sample, walk_was_known_fn *was_known, void *ctx);

/*
 * Goes on past a copy that was too short, in the thread's own stack. The thread has run on since,
 * so the frames that this adds are good only for guessing what the next sample will need.
 */
void walk_look_beyond(struct walk *walk);

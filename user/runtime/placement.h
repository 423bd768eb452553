/*
 * Places a side stack's frames among the native ones.
 *
 * Each call of a runtime's evaluator runs some of the side stack's frames, and an anchor says
 * which. An anchor with a stack address is the surer kind: compilers split the evaluator's code
 * and stripping hides the pieces, but the address lies in the right frame whatever code that runs.
 */
#pragma once

#include "runtime/code_parts.h"
#include "runtime/runtime.h"

/* The first native frame from `first` on that is known to hold the address; else their count. */
size_t placement_find(const struct unwind_result *native, size_t first, uint64_t stack_addr);

/* What the native frame at `index` is to the sample's runtime. */
enum native_role placement_role(const struct runtime_sample *sample, size_t index);

/* The first native frame from `first` on that is an evaluator; else their count. */
size_t placement_find_evaluator(const struct runtime_sample *sample, size_t first);

/*
 * Adds an anchor at the native frame `index`, within all earlier ones, for a pairing that goes from
 * the root. The outermost takes every frame that is left. 0 or -ENOMEM.
 */
int placement_add_inner_anchor(const struct runtime_sample *sample, size_t index, size_t frames_end,
			       struct frame_list *list);

/*
 * Gives each frame its native index. False if the two stacks do not fit together. Only a side
 * stack that `is_cut` may have frames after its last anchor.
 */
bool placement_run(const struct runtime_sample *sample, struct frame_list *list, bool is_cut);

/* Puts a mark under the outermost native frame that runs a function of the runtime's file. */
void placement_mark(const struct runtime_sample *sample, const struct code_parts *function,
		    enum runtime_mark mark, struct frame_list *list);

/* Shortens both stacks so that together they have at most `max_depth` frames. */
void placement_limit(struct runtime_frames *named, struct unwind_result *native, size_t max_depth);

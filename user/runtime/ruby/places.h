/*
 * Gives Ruby's calls their places among the native frames.
 *
 * Each call of vm_exec() runs one run of frames, and the runs are paired with those calls in order.
 * A C method follows the frames of its run, except one that C code has called: that stands above
 * its own native function. The interpreter's loop and compiled code are folded into their run.
 */
#pragma once

#include "base/container/cache.h"
#include "runtime/ruby/decode.h"

#define RUBY_FUNCTIONS_MAX 4096 /* whose sizes are remembered */

/* As the runtime's role_of(). */
enum native_role ruby_role_of(const struct runtime_instance *instance,
			      const struct unwind_frame *frame);

/*
 * Appends the stack's frames and their anchors to `list`. `sizes` is a cache for this alone. 0,
 * -ENOMEM, or -EINVAL if the two stacks do not fit together.
 */
int ruby_place(struct cache *sizes, const struct runtime_sample *sample, struct ruby_stack *stack,
	       bool is_whole, struct frame_list *list);

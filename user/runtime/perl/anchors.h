/*
 * Pairs the entries of Perl's side stack with the native calls of its loop.
 *
 * Nothing in a context points into the native stack, and the two do not match one for one: a
 * context is pushed before its loop starts, and some loops have no context. So each call of the
 * loop is told apart by its callers. The pairing goes from the root, where nothing is changing.
 */
#pragma once

#include "runtime/perl/decode.h"

/*
 * Adds the anchors, and takes away frames that the thread is not running. 0, -ENOMEM, or
 * -EINVAL if it runs none of them.
 */
int perl_add_anchors(const struct runtime_sample *sample, const struct perl_stack *stack,
		     bool is_whole, struct frame_list *list);

/*
 * Ties PHP's frames to native ones, by anchors (runtime/placement.h).
 *
 * Each entry to a function of PHP code has its own call of execute_ex(), and only their order pairs
 * the two. Near the leaf either may briefly lack the other, so they are paired from the root
 * wherever both stacks reach it. A built-in function goes with the run of its caller.
 */
#pragma once

#include "runtime/php/decode.h"

/* `is_whole` tells of the side stack. 0 or -ENOMEM. */
int php_add_anchors(const struct runtime_sample *sample, const php_entries *entries, bool is_whole,
		    struct frame_list *list);

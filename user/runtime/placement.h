/*
 * Puts interpreted frames among native ones. A call of the evaluation function is known by an
 * address in its stack frame, and not by its code, which compilers split and stripping hides.
 */
#pragma once

#include "runtime/language.h"

/* The first native frame from `first` on that is known to hold the address; else their count. */
size_t placement_find(const struct unwind_result *native, size_t first, uint64_t stack_addr);

/* Whether a native frame runs code of the interpreter's own file. */
bool placement_is_own(const struct interp_subject *subject, size_t index);

/* The first native frame from `first` on that is in the evaluation function; else their count. */
size_t placement_find_eval(const struct interp_subject *subject, size_t first);

/*
 * Gives each frame its native index. False if the two stacks do not fit together. Only a draft that
 * `is_cut` may have frames after its last place.
 */
bool placement_run(const struct interp_subject *subject, struct interp_draft *draft, bool is_cut);

/* Shortens both stacks so that together they have at most `max_depth` frames. */
void placement_limit(struct interp_draft *draft, struct unwind_result *native, size_t max_depth);

/* The function that a user means by a name, or by a part of one: for --callers and `annotate`. */
#pragma once

#include "profile/view/functions.h"

/*
 * The closest kind of match decides: the name as shown, with or without its suffix; without its
 * file; without its package or class; any part of it; and that in any case. -ENOENT if nothing
 * matches and -EEXIST if several do, with an error that offers names. `input` is for that error.
 */
int search_function(const struct functions *functions, const char *name, const char *input,
		    uint32_t *function, struct error *err);

/* Reads the texts that a walk has copied into a side stack with side_add_text(). */
#pragma once

#include "runtime/runtime.h"

#define SIDE_TEXT_CUT_MARK "..."

/* Moves past the text that the cursor stands at. */
void side_text_skip(struct cursor *items);

/*
 * Appends the text at `offset` in a side stack, with "..." where it was cut, and with no NUL. False
 * if there is no text there, or its bytes cannot be had.
 */
bool side_text_append(struct buf *out, const struct runtime_sample *sample, struct cursor items,
		      uint64_t offset);

/* What naming needs to know of V8's machine code, on x86-64 and on arm64. */
#pragma once

#include "base/io/cursor.h"

/*
 * Whether code that is interrupted at the cursor has a frame of its own. The cursor spans one
 * function or builtin, which is followed forwards until it builds a frame, leaves one, or ends.
 */
bool v8_has_frame_at(struct cursor code);

/* Moves past the next branch or jump that stays within the code. False if there is none. */
bool v8_next_branch(struct cursor *code, size_t *target);

/* Whether a call instruction ends at the cursor. */
bool v8_follows_call(struct cursor code);

/*
 * The size of an extended regular expression. regcomp() writes each repetition out, and recurses on
 * parentheses, so a short expression can take all memory or overflow the stack.
 */
#pragma once

#include "base/macros.h"

#define PATTERN_MAX_BYTES 8192

/* Whether it is within the limit when "x{3}" counts as "xxx" and "x+" as "xx". Any text will do. */
bool pattern_is_small(const char *text);

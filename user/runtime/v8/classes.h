/*
 * Which class a method belongs to. V8 keeps no link from the one to the other: its own traces ask
 * the receiver, which an inlined call does not have. So the source is split into tokens, just far
 * enough to match its brackets, and a function is a member if it starts directly in a class's body.
 */
#pragma once

#include "base/container/vec.h"
#include "base/io/cursor.h"

/* Up to the next span, the source is directly in the body of the class that has this name. */
struct class_span {
	uint32_t start;
	uint32_t name, name_length; /* its place in the source; of length 0 outside such a body */
};

typedef VEC(struct class_span) class_spans;

/*
 * `source` has a byte for each UTF-16 unit, over 127 for any beyond ASCII. If its brackets do not
 * match, as when a regular expression has been taken for a division, `spans` stays empty.
 */
void classes_find(struct cursor source, class_spans *spans);

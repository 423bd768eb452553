/* Breaks a message between words, since a terminal would break it at whatever character is last. */
#pragma once

#include "base/container/buf.h"

struct wrap {
	unsigned int columns; /* the terminal's width; 0 breaks nothing, as a file or pipe wants */
	unsigned int used;    /* of the first line, by a label before the text */
	unsigned int indent;  /* of the further lines */
};

/* `text` is clean, and one line. A word that no line can hold, such as a path, is left whole. */
void wrap_add(struct buf *out, const struct wrap *wrap, const char *text);

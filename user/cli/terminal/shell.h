/* A command line as text that can be pasted into a shell. */
#pragma once

#include "base/container/buf.h"

/* Appends the words, which end with NULL, and quotes those that need it. */
void shell_add_words(struct buf *line, const char *const *words);

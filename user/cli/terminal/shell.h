/* A command line as text that can be pasted into a shell. */
#pragma once

#include "base/container/buf.h"

/* Appends the words, which end with NULL, and quotes those that need it. */
void shell_add_words(struct buf *line, const char *const *words);

/* The length of the first word of such a line, with its quotes. */
size_t shell_word_length(const char *line);

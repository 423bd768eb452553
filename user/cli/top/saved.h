/* `kprof top INPUT`: the same screen over a saved profile. It samples nothing, and needs no root.
 */
#pragma once

#include "cli/files/inputs.h"

/* Whether a word names a saved profile, a store or a server, and not a program to start. */
bool top_is_input(const char *word);

/* Browses the input until the user quits. Without a terminal it prints the table. */
int top_browse(struct inputs *inputs, const char *input, unsigned int rows, struct error *err);

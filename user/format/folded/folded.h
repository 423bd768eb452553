/* Folded text: one line for each distinct stack, as flamegraph.pl reads it. */
#pragma once

#include "format/reader.h"

format_write_fn folded_write;

/*
 * Two counts on each line. The first is scaled: by share so that both columns have the later total,
 * and by time so that a count means the same in both.
 */
format_diff_fn folded_write_diff;

/* Lines that are no stack are skipped, with one warning. */
extern const struct format_reader folded_reader;

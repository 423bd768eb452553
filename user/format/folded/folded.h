/* Folded text: one line for each distinct stack, as flamegraph.pl reads it. */
#pragma once

#include "base/io/lines.h"
#include "format/format.h"

format_write_fn folded_write;

/*
 * Two counts on each line. The first is scaled: by share so that both columns have the later total,
 * and by time so that a count means the same in both.
 */
format_diff_fn folded_write_diff;

/* Fills a new profile. Lines that are no stack get one warning, which starts with `name`. */
int folded_read(line_source_fn *source, void *ctx, const char *name, struct profile *profile,
		struct error *err);

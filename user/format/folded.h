/* Folded text: one line for each distinct stack, as flamegraph.pl reads it. */
#pragma once

#include "format/format.h"

format_write_fn folded_write;

/* Two counts on each line. The first is scaled so that both columns have the later total. */
format_diff_fn folded_write_diff;

/*
 * Text for a person at a terminal.
 *
 * The table lists the hottest functions, or in a comparison the largest changes. Time off the CPU
 * is listed by what was waited for instead. The tree shows every path of calls. With --callers, the
 * table gives one function's direct callers and callees, and the tree all of them.
 */
#pragma once

#include "format/format.h"

format_write_fn table_write, tree_write;
format_diff_fn table_write_diff, tree_write_diff;

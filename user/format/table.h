/* Tables for people to read. */
#pragma once

#include "format/format.h"

/* The hottest functions, self and total. */
format_write_fn table_write;

/* The largest changes of share, with those within sampling noise marked. */
format_diff_fn table_write_diff;

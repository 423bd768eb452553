/*
 * Whole line tables, read from a live process when a sample holds too little of one.
 *
 * A sample carries only the start of each function's table. For a line beyond that, the table is
 * read later, when its object may have been freed and its address used again. So it is taken only
 * if its length and its start still match the sample's.
 */
#pragma once

#include "base/container/cache.h"
#include "base/io/cursor.h"
#include "proc/process.h"
#include "wire/python_tables.h"

#define LINE_TABLE_BYTES_MAX (256 * KIB)
#define LINE_CACHE_BYTES_MAX (4 * MIB)

/* Free it with cache_free(). */
void line_cache_init(struct cache *cache);

/*
 * The table that `text` describes and that begins with `start`, until the next call. Failed if the
 * process no longer has it. `owner` tells apart the functions that have had this address.
 * `object_bytes` is the layout's.
 */
struct cursor line_cache_get(struct cache *cache, const struct process *process,
			     const struct python_text *text, const void *start, size_t object_bytes,
			     uint64_t owner);

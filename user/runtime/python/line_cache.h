/* Whole line tables, read from a live process when a sample holds too little of one. */
#pragma once

#include "base/container/hashmap.h"
#include "base/container/strtab.h"
#include "proc/process.h"
#include "wire/python_tables.h"

#define LINE_TABLE_BYTES_MAX (256 * KIB)
#define LINE_CACHE_BYTES_MAX (4 * MIB)

struct line_cache {
	struct hashmap index;
	struct strtab tables;
	size_t used_bytes;
};

void line_cache_init(struct line_cache *cache);
void line_cache_free(struct line_cache *cache);

/*
 * The table that `text` describes and that begins with `start`, until the next call. Failed if the
 * process no longer has it. Addresses are used again, so `owner` tells one function from another.
 */
struct cursor line_cache_get(struct line_cache *cache, const struct process *process,
			     const struct python_text *text, const void *start, uint64_t owner);

/*
 * Demangled names, kept because the same few functions are inlined everywhere and demangling is
 * slow. One answer needs several names at once, so nothing is evicted but by name_cache_trim(),
 * which is called between answers. Zeroed is empty.
 */
#pragma once

#include "base/container/buf.h"
#include "base/container/cache.h"

#define NAME_CACHE_BYTES (4 * MIB)

struct name_cache {
	struct cache readable; /* by the mangled name */
	struct buf scratch;
};

/* What demangle() makes of `name`. It holds until the next trim, if `name` does. */
const char *name_cache_readable(struct name_cache *cache, const char *name);

/* Evicts the names used least recently, down to NAME_CACHE_BYTES. */
void name_cache_trim(struct name_cache *cache);

void name_cache_free(struct name_cache *cache);

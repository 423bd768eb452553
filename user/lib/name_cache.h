/* Demangled names, kept because the same few are inlined everywhere. Zeroed is empty. */
#pragma once

#include "base/container/buf.h"
#include "base/container/strtab.h"

#define NAME_CACHE_BYTES (4 * MIB)

struct name_cache {
	struct strtab texts;
	VEC(uint32_t) readable; /* by the number of a mangled name; 0 until it is known */
	struct buf scratch;
};

/* What demangle() makes of `name`. It holds until the next trim, if `name` does. */
const char *name_cache_readable(struct name_cache *cache, const char *name);

/* Forgets every name if they take more than NAME_CACHE_BYTES. */
void name_cache_trim(struct name_cache *cache);

void name_cache_free(struct name_cache *cache);

#include "lib/name_cache.h"

#include <string.h>

#include "symbols/demangle/demangle.h"

const char *name_cache_readable(struct name_cache *cache, const char *name)
{
	const char *readable;
	char *known;

	if (name[0] != '_')
		return name;
	known = cache_get(&cache->readable, name, strlen(name));
	if (known)
		return known;
	readable = demangle(name, &cache->scratch);
	if (cache->scratch.failed)
		return name;
	known = cache_add(&cache->readable, name, strlen(name), strlen(readable) + 1);
	return known ? memcpy(known, readable, strlen(readable) + 1) : name;
}

void name_cache_trim(struct name_cache *cache)
{
	cache_shrink(&cache->readable, NAME_CACHE_BYTES);
}

void name_cache_free(struct name_cache *cache)
{
	cache_free(&cache->readable);
	buf_free(&cache->scratch);
}

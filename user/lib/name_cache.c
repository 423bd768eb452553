#include "lib/name_cache.h"

#include "symbols/elf/demangle.h"

const char *name_cache_readable(struct name_cache *cache, const char *name)
{
	const char *readable;
	uint32_t id, *known;

	if (name[0] != '_' || strtab_intern_str(&cache->texts, name, &id) ||
	    (id >= cache->readable.len && vec_resize(&cache->readable, id + 1)))
		return name;
	known = &cache->readable.items[id];
	if (!*known) {
		readable = demangle(strtab_str(&cache->texts, id), &cache->scratch);
		if (cache->scratch.failed || strtab_intern_str(&cache->texts, readable, known))
			return name;
	}
	return strtab_str(&cache->texts, *known);
}

void name_cache_trim(struct name_cache *cache)
{
	if (cache->texts.arena.total_bytes > NAME_CACHE_BYTES)
		name_cache_free(cache);
}

void name_cache_free(struct name_cache *cache)
{
	strtab_free(&cache->texts);
	vec_free(&cache->readable);
	buf_free(&cache->scratch);
}

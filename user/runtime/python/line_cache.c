#include "runtime/python/line_cache.h"

#define ENTRY_BYTES 128 /* about what the index and the string table spend on one */

struct table_key {
	uint64_t serial, addr, size_bytes, owner;
};

void line_cache_init(struct line_cache *cache)
{
	*cache = (struct line_cache){ .index = HASHMAP_INIT(struct table_key, uint32_t) };
}

void line_cache_free(struct line_cache *cache)
{
	hashmap_free(&cache->index);
	strtab_free(&cache->tables);
	cache->used_bytes = 0;
}

/* Gives the table's number, or 0 if the object there is no longer the one that was sampled. */
static uint32_t load(struct line_cache *cache, const struct process *process,
		     const struct python_text *text, const void *start)
{
	const size_t size = PYTHON_BYTES_DATA + (size_t)text->full_bytes;
	auto_free char *object = malloc(size);
	struct cursor length;
	uint32_t id;

	if (!object || process_read_memory(process, text->addr, object, size))
		return 0;
	length = cursor_at(cursor_over(object, size), PYTHON_OBJECT_SIZE);
	if (cursor_u64(&length) != text->full_bytes ||
	    memcmp(object + PYTHON_BYTES_DATA, start, text->size_bytes) != 0 ||
	    strtab_intern(&cache->tables, object + PYTHON_BYTES_DATA, text->full_bytes, &id))
		return 0;
	cache->used_bytes += text->full_bytes + ENTRY_BYTES;
	return id;
}

struct cursor line_cache_get(struct line_cache *cache, const struct process *process,
			     const struct python_text *text, const void *start, uint64_t owner)
{
	const struct table_key key = { process->serial, text->addr, text->full_bytes, owner };
	uint32_t *known = hashmap_get(&cache->index, &key);
	uint32_t id = known ? *known : 0;

	if (text->size_bytes >= text->full_bytes || text->full_bytes > LINE_TABLE_BYTES_MAX)
		return (struct cursor){ .failed = true };
	if (!id || memcmp(strtab_str(&cache->tables, id), start, text->size_bytes) != 0) {
		if (cache->used_bytes + text->full_bytes + ENTRY_BYTES > LINE_CACHE_BYTES_MAX)
			line_cache_free(cache);
		id = load(cache, process, text, start);
		if (!id)
			return (struct cursor){ .failed = true };
		known = hashmap_put(&cache->index, &key, NULL);
		if (known)
			*known = id;
	}
	return cursor_over(strtab_str(&cache->tables, id), text->full_bytes);
}

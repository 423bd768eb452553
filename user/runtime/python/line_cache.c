#include "runtime/python/line_cache.h"

#include <string.h>

struct table_key {
	uint64_t serial, addr, size_bytes, owner;
};

void line_cache_init(struct cache *cache)
{
	*cache = (struct cache){ .max_bytes = LINE_CACHE_BYTES_MAX };
}

/* Whether a copy of a bytes object, from its length on, is the table that was sampled. */
static bool matches(const char *object, const struct python_text *text, const void *start)
{
	uint64_t length;

	memcpy(&length, object, sizeof(length));
	return length == text->full_bytes &&
	       !memcmp(object + PYTHON_BYTES_DATA, start, text->size_bytes);
}

struct cursor line_cache_get(struct cache *cache, const struct process *process,
			     const struct python_text *text, const void *start, size_t object_bytes,
			     uint64_t owner)
{
	const struct table_key key = { process->serial, text->addr, text->full_bytes, owner };
	const size_t size = PYTHON_BYTES_DATA + (size_t)text->full_bytes;
	char *object;

	if (text->size_bytes >= text->full_bytes || text->full_bytes > LINE_TABLE_BYTES_MAX)
		return (struct cursor){ .failed = true };
	object = cache_get(cache, &key, sizeof(key));
	if (!object || !matches(object, text, start)) {
		object = cache_add(cache, &key, sizeof(key), size);
		if (!object ||
		    process_read_memory(process, text->addr + object_bytes, object, size) ||
		    !matches(object, text, start)) {
			cache_remove(cache, &key, sizeof(key));
			return (struct cursor){ .failed = true };
		}
	}
	return cursor_over(object + PYTHON_BYTES_DATA, text->full_bytes);
}

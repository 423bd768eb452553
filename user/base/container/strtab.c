#include "base/container/strtab.h"

#include "base/container/hashmap.h"

/* The bucket that holds the ID of these bytes, or the free bucket where it would go. */
static uint32_t *probe(const struct strtab *table, const void *data, size_t size, uint32_t hash)
{
	size_t mask = table->bucket_count - 1;

	for (size_t index = hash & mask;; index = (index + 1) & mask) {
		uint32_t *bucket = &table->buckets[index];
		const struct strtab_entry *entry;

		if (!*bucket)
			return bucket;
		entry = &table->entries.items[*bucket - 1];
		if (entry->hash == hash && entry->size == size && !memcmp(entry->data, data, size))
			return bucket;
	}
}

static int grow(struct strtab *table)
{
	size_t count = table->bucket_count ? table->bucket_count * 2 : 16;
	uint32_t *buckets = calloc(count, sizeof(*buckets));

	if (!buckets)
		return -ENOMEM;
	for (size_t i = 0; i < table->entries.len; i++) {
		size_t index = table->entries.items[i].hash & (count - 1);

		while (buckets[index])
			index = (index + 1) & (count - 1);
		buckets[index] = (uint32_t)i + 1;
	}
	free(table->buckets);
	table->buckets = buckets;
	table->bucket_count = count;
	return 0;
}

int strtab_intern(struct strtab *table, const void *data, size_t size, uint32_t *id)
{
	struct strtab_entry entry = { .size = (uint32_t)size };
	uint32_t *bucket;

	if (!size) {
		*id = 0;
		return 0;
	}
	if (size > UINT32_MAX || table->entries.len >= INT32_MAX)
		return -ENOMEM;
	if (table->entries.len * 2 >= table->bucket_count && grow(table))
		return -ENOMEM;
	entry.hash = (uint32_t)hash_bytes(data, size);
	bucket = probe(table, data, size, entry.hash);
	if (!*bucket) {
		entry.data = arena_copy(&table->arena, data, size);
		if (!entry.data || vec_push(&table->entries, entry))
			return -ENOMEM;
		*bucket = (uint32_t)table->entries.len;
	}
	*id = *bucket;
	return 0;
}

int strtab_intern_str(struct strtab *table, const char *text, uint32_t *id)
{
	return strtab_intern(table, text, text ? strlen(text) : 0, id);
}

bool strtab_find(const struct strtab *table, const void *data, size_t size, uint32_t *id)
{
	uint32_t found = 0;

	if (size && table->bucket_count)
		found = *probe(table, data, size, (uint32_t)hash_bytes(data, size));
	if (size && !found)
		return false;
	*id = found;
	return true;
}

void strtab_free(struct strtab *table)
{
	arena_free(&table->arena);
	vec_free(&table->entries);
	free(table->buckets);
	*table = (struct strtab){ 0 };
}

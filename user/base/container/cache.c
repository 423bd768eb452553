#include "base/container/cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/container/hashmap.h"

/* One allocation: this header, the value, then the key. */
struct cache_entry {
	struct cache_entry *next_in_bucket, *newer, *older;
	size_t owned_bytes;
	uint32_t hash, key_size;
	size_t value_size;
	unsigned char value[];
};

static struct cache_entry *entry_of(const void *value)
{
	return (struct cache_entry *)((const char *)value - offsetof(struct cache_entry, value));
}

static size_t entry_bytes(const struct cache_entry *entry)
{
	return sizeof(*entry) + entry->value_size + entry->key_size + entry->owned_bytes;
}

static struct cache_entry **bucket_of(const struct cache *cache, uint32_t hash)
{
	return &cache->buckets[hash & (cache->bucket_count - 1)];
}

static struct cache_entry *find(const struct cache *cache, const void *key, size_t key_size)
{
	const uint32_t hash = (uint32_t)hash_bytes(key, key_size);
	struct cache_entry *entry = cache->len ? *bucket_of(cache, hash) : NULL;

	while (entry && (entry->hash != hash || entry->key_size != key_size ||
			 memcmp(entry->value + entry->value_size, key, key_size) != 0))
		entry = entry->next_in_bucket;
	return entry;
}

static void link_in_bucket(struct cache *cache, struct cache_entry *entry)
{
	struct cache_entry **bucket = bucket_of(cache, entry->hash);

	entry->next_in_bucket = *bucket;
	*bucket = entry;
}

static void link_as_newest(struct cache *cache, struct cache_entry *entry)
{
	entry->newer = NULL;
	entry->older = cache->newest;
	*(cache->newest ? &cache->newest->newer : &cache->oldest) = entry;
	cache->newest = entry;
}

static void unlink_from_order(struct cache *cache, const struct cache_entry *entry)
{
	*(entry == cache->newest ? &cache->newest : &entry->newer->older) = entry->older;
	*(entry == cache->oldest ? &cache->oldest : &entry->older->newer) = entry->newer;
}

static void remove_entry(struct cache *cache, struct cache_entry *entry)
{
	struct cache_entry **link = bucket_of(cache, entry->hash);

	while (*link != entry)
		link = &(*link)->next_in_bucket;
	*link = entry->next_in_bucket;
	unlink_from_order(cache, entry);
	cache->len--;
	cache->bytes -= entry_bytes(entry);
	if (cache->release)
		cache->release(entry->value);
	free(entry);
}

static void enforce_bounds(struct cache *cache, const struct cache_entry *spared)
{
	while (cache->len > 1 && ((cache->max_entries && cache->len > cache->max_entries) ||
				  (cache->max_bytes && cache->bytes > cache->max_bytes))) {
		remove_entry(cache, cache->oldest == spared ? spared->newer : cache->oldest);
		cache->evictions++;
	}
}

static bool grow_buckets(struct cache *cache)
{
	const size_t count = MAX(cache->bucket_count * 2, (size_t)8);
	struct cache_entry **buckets = calloc(count, sizeof(struct cache_entry *));

	if (!buckets)
		return false;
	free(cache->buckets);
	cache->buckets = buckets;
	cache->bucket_count = count;
	for (struct cache_entry *entry = cache->oldest; entry; entry = entry->newer)
		link_in_bucket(cache, entry);
	return true;
}

void *cache_get(struct cache *cache, const void *key, size_t key_size)
{
	struct cache_entry *entry = find(cache, key, key_size);

	if (!entry)
		return NULL;
	unlink_from_order(cache, entry);
	link_as_newest(cache, entry);
	return entry->value;
}

void *cache_peek(const struct cache *cache, const void *key, size_t key_size)
{
	struct cache_entry *entry = find(cache, key, key_size);

	return entry ? entry->value : NULL;
}

void *cache_add(struct cache *cache, const void *key, size_t key_size, size_t value_size)
{
	struct cache_entry *entry, *replaced = find(cache, key, key_size);

	if (key_size > UINT32_MAX || value_size > SIZE_MAX / 2 ||
	    (cache->len == cache->bucket_count && !grow_buckets(cache)))
		return NULL;
	entry = calloc(1, sizeof(*entry) + value_size + key_size);
	if (!entry)
		return NULL;
	entry->hash = (uint32_t)hash_bytes(key, key_size);
	entry->key_size = (uint32_t)key_size;
	entry->value_size = value_size;
	memcpy(entry->value + value_size, key, key_size);
	if (replaced)
		remove_entry(cache, replaced);
	link_in_bucket(cache, entry);
	link_as_newest(cache, entry);
	cache->len++;
	cache->bytes += entry_bytes(entry);
	cache->unswept_bytes += entry_bytes(entry);
	enforce_bounds(cache, entry);
	return entry->value;
}

void cache_charge(struct cache *cache, void *value, size_t owned_bytes)
{
	struct cache_entry *entry = entry_of(value);

	cache->bytes = cache->bytes - entry->owned_bytes + owned_bytes;
	cache->unswept_bytes += owned_bytes - MIN(entry->owned_bytes, owned_bytes);
	entry->owned_bytes = owned_bytes;
	enforce_bounds(cache, entry);
}

void cache_shrink(struct cache *cache, size_t max_bytes)
{
	for (; cache->bytes > max_bytes; cache->evictions++)
		remove_entry(cache, cache->oldest);
}

bool cache_remove(struct cache *cache, const void *key, size_t key_size)
{
	struct cache_entry *entry = find(cache, key, key_size);

	if (!entry)
		return false;
	remove_entry(cache, entry);
	return true;
}

void cache_sweep(struct cache *cache, const struct cache *owners)
{
	if (cache->unswept_bytes < cache->bytes / 4)
		return;
	cache->unswept_bytes = 0;
	for (struct cache_entry *entry = cache->oldest, *newer; entry; entry = newer) {
		newer = entry->newer;
		if (!find(owners, entry->value + entry->value_size, sizeof(uint64_t)))
			remove_entry(cache, entry);
	}
}

void *cache_next(const struct cache *cache, const void *previous)
{
	struct cache_entry *entry = previous ? entry_of(previous)->older : cache->newest;

	return entry ? entry->value : NULL;
}

void cache_free(struct cache *cache)
{
	while (cache->oldest)
		remove_entry(cache, cache->oldest);
	free(cache->buckets);
	cache->buckets = NULL;
	cache->bucket_count = cache->unswept_bytes = 0;
}

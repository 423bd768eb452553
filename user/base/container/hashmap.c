/* Open addressing with linear probing. Removal shifts entries back, so there are no tombstones. */
#include "base/container/hashmap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

uint64_t hash_bytes(const void *data, size_t size)
{
	return XXH3_64bits(data, size);
}

static size_t value_offset(const struct hashmap *map)
{
	return ALIGN_UP((size_t)map->key_size, 8);
}

static size_t slot_size(const struct hashmap *map)
{
	return value_offset(map) + ALIGN_UP((size_t)map->value_size, 8);
}

static unsigned char *slot_at(const struct hashmap *map, size_t index)
{
	return map->slots + index * slot_size(map);
}

/*
 * Most keys are a few words, and are looked up for every frame of every sample. So they are hashed
 * and compared inline: calling XXH3 and memcmp() would double the cost.
 */
static bool has_short_keys(const struct hashmap *map)
{
	return map->key_size <= 32 && map->key_size % sizeof(uint64_t) == 0;
}

static uint64_t word_at(const void *key, size_t offset)
{
	uint64_t word;

	memcpy(&word, (const char *)key + offset, sizeof(word));
	return word;
}

static uint32_t hash_key(const struct hashmap *map, const void *key)
{
	uint64_t hash = has_short_keys(map) ? 0x243f6a8885a308d3 : hash_bytes(key, map->key_size);

	for (size_t at = 0; has_short_keys(map) && at < map->key_size; at += sizeof(uint64_t)) {
		const unsigned __int128 product =
			(unsigned __int128)(hash ^ word_at(key, at)) * 0x9e3779b97f4a7c15;

		hash = (uint64_t)product ^ (uint64_t)(product >> 64);
	}
	return (uint32_t)(hash ^ hash >> 32) | 1U << 31;
}

static bool keys_equal(const struct hashmap *map, const void *a, const void *b)
{
	uint64_t difference = 0;

	if (!has_short_keys(map))
		return !memcmp(a, b, map->key_size);
	for (size_t at = 0; at < map->key_size; at += sizeof(uint64_t))
		difference |= word_at(a, at) ^ word_at(b, at);
	return !difference;
}

/* The slot that holds the key, or the free one where it would go. */
static size_t probe(const struct hashmap *map, const void *key, uint32_t hash)
{
	size_t mask = map->capacity - 1, index = hash & mask;

	/* In a large map both reads miss the CPU's caches, and this lets them wait together. */
	__builtin_prefetch(slot_at(map, index));
	while (map->hashes[index] &&
	       (map->hashes[index] != hash || !keys_equal(map, slot_at(map, index), key)))
		index = (index + 1) & mask;
	return index;
}

static int grow(struct hashmap *map)
{
	struct hashmap grown = *map;

	grown.capacity = map->capacity ? map->capacity * 2 : 8;
	grown.hashes = calloc(grown.capacity, sizeof(*grown.hashes));
	grown.slots = malloc(grown.capacity * slot_size(map));
	if (!grown.hashes || !grown.slots) {
		hashmap_free(&grown);
		return -ENOMEM;
	}
	for (size_t from = 0; from < map->capacity; from++) {
		size_t mask = grown.capacity - 1, to = map->hashes[from] & mask;

		if (!map->hashes[from])
			continue;
		while (grown.hashes[to])
			to = (to + 1) & mask;
		grown.hashes[to] = map->hashes[from];
		memcpy(slot_at(&grown, to), slot_at(map, from), slot_size(map));
	}
	hashmap_free(map);
	*map = grown;
	return 0;
}

void *hashmap_get(const struct hashmap *map, const void *key)
{
	size_t index;

	if (!map->len)
		return NULL;
	index = probe(map, key, hash_key(map, key));
	return map->hashes[index] ? slot_at(map, index) + value_offset(map) : NULL;
}

void *hashmap_put(struct hashmap *map, const void *key, bool *added)
{
	uint32_t hash = hash_key(map, key);
	size_t index = map->capacity ? probe(map, key, hash) : 0;
	bool absent = !map->capacity || !map->hashes[index];

	if (absent) {
		if ((map->len + 1) * 4 > map->capacity * 3) {
			if (grow(map))
				return NULL;
			index = probe(map, key, hash);
		}
		memset(slot_at(map, index), 0, slot_size(map));
		memcpy(slot_at(map, index), key, map->key_size);
		map->hashes[index] = hash;
		map->len++;
	}
	if (added)
		*added = absent;
	return slot_at(map, index) + value_offset(map);
}

static void remove_at(struct hashmap *map, size_t hole)
{
	size_t mask = map->capacity - 1;

	for (size_t next = (hole + 1) & mask; map->hashes[next]; next = (next + 1) & mask) {
		size_t displacement = (next - map->hashes[next]) & mask;

		if (displacement < ((next - hole) & mask))
			continue;
		map->hashes[hole] = map->hashes[next];
		memcpy(slot_at(map, hole), slot_at(map, next), slot_size(map));
		hole = next;
	}
	map->hashes[hole] = 0;
	map->len--;
}

bool hashmap_remove(struct hashmap *map, const void *key)
{
	size_t index;

	if (!map->len)
		return false;
	index = probe(map, key, hash_key(map, key));
	if (!map->hashes[index])
		return false;
	remove_at(map, index);
	return true;
}

void hashmap_remove_if(struct hashmap *map, bool (*drop)(const void *key, void *value, void *ctx),
		       void *ctx)
{
	for (size_t index = 0; index < map->capacity; index++) {
		unsigned char *slot = slot_at(map, index);

		while (map->hashes[index] && drop(slot, slot + value_offset(map), ctx))
			remove_at(map, index);
	}
}

const void *hashmap_key(const struct hashmap *map, const void *value)
{
	return (const unsigned char *)value - value_offset(map);
}

void *hashmap_next(const struct hashmap *map, const void *previous)
{
	size_t index = 0;

	if (previous)
		index = (size_t)((const unsigned char *)previous - map->slots) / slot_size(map) + 1;
	for (; index < map->capacity; index++)
		if (map->hashes[index])
			return slot_at(map, index) + value_offset(map);
	return NULL;
}

void hashmap_clear(struct hashmap *map)
{
	if (map->len)
		memset(map->hashes, 0, map->capacity * sizeof(*map->hashes));
	map->len = 0;
}

void hashmap_free(struct hashmap *map)
{
	free(map->hashes);
	free(map->slots);
	*map = (struct hashmap){ .key_size = map->key_size, .value_size = map->value_size };
}

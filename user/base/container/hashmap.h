/*
 * The hash map, for keys and values of fixed size. Keys are compared as bytes, so a struct key must
 * have no padding. To key by a string, intern it first (strtab.h). Values are aligned to 8 bytes.
 * Adding or removing an entry moves the others: pointers to values hold only until then.
 */
#pragma once

#include "base/macros.h"

struct hashmap {
	uint32_t key_size, value_size;
	size_t len, capacity;
	uint32_t *hashes; /* 0 marks a free slot */
	unsigned char *slots;
};

#define HASHMAP_INIT(key_type, value_type)                                                         \
	((struct hashmap){ .key_size = sizeof(key_type), .value_size = sizeof(value_type) })

uint64_t hash_bytes(const void *data, size_t size);

/* The value, or NULL. */
void *hashmap_get(const struct hashmap *map, const void *key);

/* The value, added as zeros if absent; NULL if out of memory. `added` may be NULL. */
void *hashmap_put(struct hashmap *map, const void *key, bool *added);

/* Whether it was there. */
bool hashmap_remove(struct hashmap *map, const void *key);

/* Removes each entry for which `drop` says so. It sees a kept entry at least once. */
void hashmap_remove_if(struct hashmap *map, bool (*drop)(const void *key, void *value, void *ctx),
		       void *ctx);

/* The key that belongs to a value pointer. */
const void *hashmap_key(const struct hashmap *map, const void *value);

/* The value after `previous` (NULL for the first), in no useful order; NULL at the end. */
void *hashmap_next(const struct hashmap *map, const void *previous);

/* Declares `value`, a pointer to each value of `type` in turn. The map must not change. */
#define hashmap_for_each(type, value, map)                                                         \
	for (__typeof__(type) *value = hashmap_next(map, NULL); (value);                           \
	     (value) = hashmap_next(map, value))

/* Both leave it empty and usable; the first keeps its memory. */
void hashmap_clear(struct hashmap *map);
void hashmap_free(struct hashmap *map);

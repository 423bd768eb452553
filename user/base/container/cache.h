/*
 * The bounded cache: a map that makes room for a new entry by evicting the least recently used.
 *
 * Use it for whatever is remembered only to save work, so that memory stays bounded however long
 * kprof runs, and what is in use survives a flood of keys that are seen once. Set the bounds in an
 * initialiser, and leave the rest zero:
 *
 *	struct cache paths = { .max_entries = 4096 };
 *
 *	path = cache_get(&paths, &id, sizeof(id));
 *	if (!path && (path = cache_add(&paths, &id, sizeof(id), length + 1)))
 *		memcpy(path, text, length);
 *
 * Keys and values may be of any size. Keys are compared as bytes, so a struct key must have no
 * padding. A value is aligned to 8 bytes and never moves: a pointer to it holds until its entry is
 * evicted, which only cache_add(), cache_charge() and cache_shrink() do. There is no lock.
 */
#pragma once

#include "base/macros.h"

struct cache {
	size_t max_entries; /* 0 for no such bound */
	size_t max_bytes;   /* on `bytes`; 0 for no such bound. One entry alone may exceed it. */
	/* Frees what a value owns, whenever its entry goes. May be NULL. */
	void (*release)(void *value);

	size_t len;	    /* how many entries it holds */
	size_t bytes;	    /* of the entries, with their overhead and their charges */
	uint64_t evictions; /* entries that went to make room */

	/* Private: a chained hash table, and a list in order of use. */
	struct cache_entry **buckets, *newest, *oldest;
	size_t bucket_count, unswept_bytes;
};

/* The value, which is now the most recently used; or NULL. */
void *cache_get(struct cache *cache, const void *key, size_t key_size);

/* The same, but it does not count as a use. */
void *cache_peek(const struct cache *cache, const void *key, size_t key_size);

/*
 * Adds a zeroed value, in place of any that the key had, and evicts others until the bounds hold.
 * NULL if out of memory, with nothing changed.
 */
void *cache_add(struct cache *cache, const void *key, size_t key_size, size_t value_size);

/*
 * Sets how much memory a value owns outside the cache, and evicts other entries until the bounds
 * hold. Call it again when that amount changes.
 */
void cache_charge(struct cache *cache, void *value, size_t owned_bytes);

/* Evicts until at most `max_bytes` are held: for an owner that must choose when values may go. */
void cache_shrink(struct cache *cache, size_t max_bytes);

/* Whether the key was there. */
bool cache_remove(struct cache *cache, const void *key, size_t key_size);

/*
 * For keys that start with their owner's key, a uint64_t: removes the entries whose owner is not in
 * `owners`. It waits until a quarter of the bytes are new, so calls cost no more than the adding.
 */
void cache_sweep(struct cache *cache, const struct cache *owners);

/* The value used before `previous` (NULL for the most recent); NULL at the end. Not a use. */
void *cache_next(const struct cache *cache, const void *previous);

/* Removes every entry. The cache keeps its bounds and stays usable. */
void cache_free(struct cache *cache);

/*
 * The build-ID cache: files kept by the build that they belong to, so that a recording can be named
 * later and elsewhere. Layout 1 is CACHE/builds-v1/BUILD_ID/ITEM.
 *
 * Items appear whole or not at all, so any number of processes may read while others write, and
 * writers take turns. No link within the cache is followed. It is readable by its owner alone.
 */
#pragma once

#include "base/container/buf.h"
#include "base/container/vec.h"
#include "base/error.h"
#include "object/build_id.h"

#define BUILD_CACHE_DEFAULT_BYTES (4 * GIB)
#define BUILD_CACHE_OWN_LIMIT UINT64_MAX /* for `max_bytes`: the limit that the cache remembers */

/* An item's name is any short word of [a-z0-9.-]. These hold ELF files. */
#define CACHE_ITEM_BINARY "executable"
#define CACHE_ITEM_DEBUG "debuginfo"

/* Returns a descriptor to read an item from, or -errno. `cache_dir` may be NULL: -ENOENT. */
int build_cache_read(const char *cache_dir, const struct build_id *id, const char *item);

/* The cache, open for changes. Other writers wait until it is closed. */
struct build_cache;

/*
 * Makes the directory if need be. One that another user could have planted or can change is
 * refused. `max_bytes` holds until the cache is closed.
 */
int build_cache_open(const char *cache_dir, uint64_t max_bytes, struct build_cache **cache,
		     struct error *err);
void build_cache_close(struct build_cache *cache);
DEFINE_CLEANUP(struct build_cache *, build_cache_close);

/*
 * Adds or replaces an item. `name` tells a person what the build is, such as its path. To stay
 * within the limit it removes the builds that were used least lately, but none that was written
 * since the cache was opened: then it gives -ENOSPC.
 */
int build_cache_write(struct build_cache *cache, const struct build_id *id, const char *name,
		      const char *item, const void *data, size_t size, struct error *err);

/* Keeps the limit that the cache was opened with for later, unless the cache is over it. */
int build_cache_remember_limit(struct build_cache *cache, struct error *err);

/* 0, -ENOENT or another -errno. */
int build_cache_remove(struct build_cache *cache, const struct build_id *id);

struct cached_build {
	struct build_id id;
	char name[256];	 /* clean text */
	char items[128]; /* their names, sorted, with commas between */
	uint64_t size_bytes;
	uint64_t used_ns; /* when it was last written or read, since 1970 */
};

typedef VEC(struct cached_build) cached_build_vec;

/* All builds, the one used least lately first. A cache that does not exist is empty. */
int build_cache_list(const char *cache_dir, cached_build_vec *builds, struct error *err);

/*
 * Removes the builds that have surely not been used for `max_age_ns` (see cache_state.h), then more
 * until the cache is within its limit.
 */
int build_cache_prune(struct build_cache *cache, uint64_t max_age_ns, cached_build_vec *removed,
		      struct error *err);

/*
 * The running kernel's symbols and code in the build-ID cache: the core and each module under its
 * own build ID. The items hold the addresses of their boot, which the cache keeps to its owner.
 */
#pragma once

#include "object/build_cache.h"
#include "profile/profile.h"
#include "symbols/kernel/table.h"
#include "symbols/sources.h"

/* Stores the core and all modules, or with a profile those that it names. Counts what it stored. */
int kernel_copy_save(struct build_cache *cache, const struct symbol_sources *sources,
		     const struct profile *profile, size_t *build_count, struct error *err);

/* A table of that one build. -ENOENT if the cache has none. */
int kernel_copy_read_table(const char *cache_dir, const struct build_id *id,
			   struct ksym_table **table);
int kernel_copy_read_code(const char *cache_dir, const struct build_id *id, uint64_t module_off,
			  void *data, size_t size, uint16_t *machine);

/*
 * Fills the build-ID cache with ELF files: the work of `kprof cache add`. With those files a
 * recording can be named and annotated later, or on another machine. kernel_copy.h does the same
 * for the running kernel.
 */
#pragma once

#include "object/build_cache.h"
#include "profile/profile.h"
#include "symbols/elf/find/finder.h"

/*
 * Stores a binary or a debug file under its build ID, unless the cache has one of that build with
 * more names. `cache_dir` is that of `cache`.
 */
int stock_add_file(struct build_cache *cache, const char *cache_dir, const char *name,
		   const struct elf_file *file, struct error *err);

/*
 * Stores all parts that can be found of the builds that a profile names. It warns of each program
 * or library that it cannot find, and counts them in `missing`.
 */
int stock_add_profile(struct build_cache *cache, const struct symbol_sources *sources,
		      const struct profile *profile, size_t *missing, struct error *err);

/* Warns of the profile's kernel and modules that the cache lacks, which only annotate needs. */
int stock_check_kernel(const char *cache_dir, const struct profile *profile, struct error *err);

/*
 * The running kernel's table in the cache directory: one file for each user, which serves until the
 * next boot. It gives KASLR away, so only its owner may read it, and nobody else's is trusted.
 */
#pragma once

#include "symbols/kernel/identity.h"

/* -ESTALE for the table of another boot, -EPERM for a file that is not private. */
int boot_cache_load(const char *cache_dir, const struct kernel_identity *identity,
		    struct ksym_table **table);
int boot_cache_save(const char *cache_dir, const struct ksym_table *table);

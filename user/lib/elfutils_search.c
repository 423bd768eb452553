/*
 * Functions that the static libelf and libdw of elfutils 0.192, Debian 13's, call and do not have.
 * With them, the static kprof and programs that use libkprof.a can be linked there.
 *
 * They wrap <search.h> for a structure that starts with a tree's root. The lock that follows the
 * root is left alone, as in elfutils' default build. They are weak, for an archive that is mended.
 */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if _ELFUTILS_VERSION == 192

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define WEAK __attribute__((weak))

typedef int compare_fn(const void *left, const void *right);

WEAK void eu_search_tree_init(void **root)
{
	*root = NULL;
}

WEAK void eu_tdestroy(void **root, void (*free_key)(void *key))
{
	tdestroy(*root, free_key);
	*root = NULL;
}

WEAK void eu_search_tree_fini(void **root, void (*free_key)(void *key))
{
	eu_tdestroy(root, free_key);
}

WEAK void *eu_tsearch(const void *key, void **root, compare_fn *compare)
{
	return tsearch(key, root, compare);
}

WEAK void *eu_tfind(const void *key, void **root, compare_fn *compare)
{
	return tfind(key, root, compare);
}

WEAK void *eu_tdelete(const void *key, void **root, compare_fn *compare)
{
	return tdelete(key, root, compare);
}

#endif

/*
 * The allocators that --alloc and --leaks know, by the names of their functions: glibc's, musl's,
 * jemalloc, tcmalloc, mimalloc, and any other that calls its functions malloc and free.
 */
#pragma once

#include "capture/uprobe/file.h"

/*
 * Adds the sites of the allocator that the file holds, if it holds one. Else it may note a heap
 * that these probes cannot see. Functions that only free are probed only `with_frees`.
 */
int allocators_choose_sites(struct uprobe_file *file, bool with_frees);

/*
 * A file mapped into memory that survives the file's shrinking.
 *
 * Touching a page past a mapped file's end raises SIGBUS. For these mappings a handler puts zeros
 * there instead, so a parser sees damaged data, which it must handle anyway. Any other SIGBUS goes
 * to the handler that was there before. The pages are private and writable, since libelf needs
 * that.
 */
#pragma once

#include "base/macros.h"

/* A parser may search all of a file, and holes give a file any size at no cost to its owner. */
#define FILEMAP_MAX_BYTES (32 * GIB)
#define FILEMAP_HOLES_MAX_BYTES GIB

struct filemap {
	void *data;
	size_t size;
	struct filemap_guard *guard;
};

/* Maps a file of `size` bytes. 0, -EFBIG past a limit, or -errno. `fd` may be closed afterwards. */
int filemap_open(struct filemap *map, int fd, size_t size);

/* Gives back the pages that were read, and drops any changes. Safe on a zeroed one. */
void filemap_release_pages(const struct filemap *map);

/* Whether zeros have been put in. */
bool filemap_shrank(const struct filemap *map);

/* Safe on a zeroed one. */
void filemap_close(struct filemap *map);

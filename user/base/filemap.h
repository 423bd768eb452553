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

struct filemap {
	void *data;
	size_t size;
	struct filemap_guard *guard;
};

/* Maps the first `size` bytes. 0 or -errno. The descriptor may be closed afterwards. */
int filemap_open(struct filemap *map, int fd, size_t size);

/* Whether zeros have been put in. */
bool filemap_shrank(const struct filemap *map);

/* Safe on a zeroed one. */
void filemap_close(struct filemap *map);

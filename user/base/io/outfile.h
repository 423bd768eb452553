/*
 * A file that appears whole or not at all: it is written under a temporary name in the same
 * directory, then renamed into place. A link at the path is replaced, never written through.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Starts a temporary name. A kill can leave one behind on a file system without O_TMPFILE. */
#define OUTFILE_TEMP_PREFIX ".kprof-tmp-"

struct outfile {
	int fd; /* write here; change its owner or mode here */
	int dir_fd;
	char *name;
	char temp_name[40]; /* empty while it has none */
};

#define OUTFILE_INIT ((struct outfile){ .fd = -1, .dir_fd = -1 })

/* `path` is relative to `dir_fd`, which may be AT_FDCWD. The umask applies to `mode`. */
int outfile_open(struct outfile *file, int dir_fd, const char *path, mode_t mode);

/* Puts it in place. If `durable`, the data and the name survive a power cut. */
int outfile_commit(struct outfile *file, bool durable);

/* Discards it unless it was committed. Safe on OUTFILE_INIT and after a failed open. */
void outfile_close(struct outfile *file);

/* All three steps, for data that is at hand. */
int outfile_save(int dir_fd, const char *path, mode_t mode, const void *data, size_t size,
		 bool durable);

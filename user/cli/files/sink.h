/*
 * A place that the user named for output. It is opened before the work starts, so that a bad one
 * costs nothing.
 *
 * A file appears whole or not at all, belongs to the user who ran sudo, and replaces a link at its
 * path instead of writing through it. Standard output, /dev/fd/N, a character device or a FIFO is
 * written as it is, unless it belongs to a third user. That the reader of standard output has
 * gone, as `head` does, is no failure.
 */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io/outfile.h"

#define SINK_STDOUT "-"

struct sink {
	const char *path; /* borrowed */
	FILE *stream;	  /* write here; sink_commit() reports any failure */
	int fd;
	bool is_file;
	bool is_stdout; /* under any name */

	struct outfile file;
	int write_error;
};

/* Both return 0 or -errno, and their errors say what to do. */
int sink_open(const char *path, struct sink **result, struct error *err);
int sink_commit(struct sink *sink, struct error *err);

/* Discards a file that was not committed. */
void sink_free(struct sink *sink);
DEFINE_CLEANUP(struct sink *, sink_free);

/* Whether writing it would replace or change this regular file. */
bool sink_overwrites(const struct sink *sink, const struct stat *file);

/* Whether both will end up as one file. */
bool sink_same_file(const struct sink *a, const struct sink *b);

/* Whether `fd` is a pipe or socket whose other end is closed. */
bool sink_lost_its_reader(int fd);

/* Describes a failure to write `path`, with what to do, and returns `code`. */
int sink_error(struct error *err, int code, const char *path);

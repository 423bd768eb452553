/*
 * Reads a perf map, lines of "START SIZE name" in hex, into a code table while a runtime writes it.
 *
 * Most runtimes append, so each update reads only what is new. A JVM rewrites the whole file, which
 * is noticed and read from its start. A map has no times, so an entry is dated between when the
 * file was last seen without it and when it was last written.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "symbols/jit/code_table.h"

#define PERF_MAP_MAX_BYTES (2 * GIB)
#define PERF_MAP_LINE_MAX_BYTES (64 * KIB)

/* Zeroed is empty. */
struct perf_map {
	struct code_table table;
	uint64_t entries, bad_lines, first_bad_line;

	struct stat seen;
	uint64_t read_bytes, fingerprint, line_count;
	uint64_t since_ns;	       /* what is still unread was written after this */
	uint64_t sure_ns;	       /* and before this */
	uint64_t checked_ns, whole_ns; /* when it was last looked at; last read from its start */
	bool in_long_line, is_behind;

	/* Of a map that is rewritten. */
	uint64_t first_ns; /* when its first version was read */
	bool has_freed;	   /* some version has lacked code of the one before */
};

/*
 * Reads the whole lines that are new, but only about `budget_bytes` of them: `is_behind` tells if
 * more are left. A file that is another, or has changed where it was read, is read from its start.
 * 0, -EFBIG or -E2BIG past a limit, or another -errno.
 */
int perf_map_update(struct perf_map *map, int fd, size_t budget_bytes, uint64_t now_ns);

/* The next update reads it from its start. */
void perf_map_restart(struct perf_map *map);

/* The version that was just read may show any moment from `time_ns` on. */
void perf_map_backdate(struct perf_map *map, uint64_t time_ns);

/* Reads a saved map, which may be a pipe. Lines that are no entries give one warning. */
int perf_map_read_file(struct perf_map *map, const char *path, struct error *err);

void perf_map_free(struct perf_map *map);

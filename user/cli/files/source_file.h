/*
 * The text of source files that debug information names. The profiled program chose those paths,
 * so a file is read only with the rights of the user who asks: see cli/files/asker.h.
 */
#pragma once

#include "base/container/buf.h"
#include "base/text/parse.h"

#define SOURCE_MAX_BYTES (64 * MIB)

/* It holds the file that was asked for last. Zeroed is empty. */
struct source_file {
	const char *source_dir; /* where to look first, by ever shorter ends of the path; or NULL */
	char *path;
	struct buf text, line;
	u32_vec line_starts; /* empty if the file cannot be read */
	uint64_t modified_ns;
	bool is_too_large, is_private; /* why it cannot be read */
};

/* Whether the file can be read. */
bool source_file_open(struct source_file *file, const char *path);

/* A line as clean text with tabs expanded, until the next call; "" if there is none. */
const char *source_file_line(struct source_file *file, uint32_t line);

void source_file_free(struct source_file *file);

/* The table of output formats, and reading a profile of any format. */
#pragma once

#include <stdio.h>

#include "profile/diff.h"

struct write_options {
	struct view_options view;
	bool colour;	      /* these three are for the table */
	unsigned int columns; /* 0 for no limit */
	unsigned int rows;
};

/* The caller checks the stream for errors. */
typedef int format_write_fn(const struct profile *profile, const struct write_options *options,
			    FILE *out, struct error *err);

/* The diff was made with the options' view. */
typedef int format_diff_fn(const struct diff *diff, const struct write_options *options, FILE *out,
			   struct error *err);

struct format {
	const char *name;
	const char *extensions[4]; /* ended by NULL */
	bool is_binary;
	format_write_fn *write;
	format_diff_fn *write_diff; /* NULL if it cannot show a comparison */
};

/* NULL if there is none. */
const struct format *format_at(size_t index);
const struct format *format_by_name(const char *name);
const struct format *format_by_extension(const char *path);

/* Reads a file or pipe, and tells its format from its content. `name` is for messages. */
int format_read(int fd, const char *name, struct profile **profile, struct error *err);

/* The same from memory. */
int format_read_memory(const void *data, size_t size, const char *name, struct profile **profile,
		       struct error *err);

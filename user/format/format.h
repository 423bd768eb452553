/*
 * Profiles as files. Writing goes through a table of formats, found by name or by extension; each
 * writes a profile, and some a comparison too. Reading needs no name: format_read() tells the
 * format from the content, through the table of readers (reader.h).
 */
#pragma once

#include <stdio.h>

#include "profile/diff/diff.h"

enum table_order {
	ORDER_DEFAULT, /* by self, and waits by what they were for */
	ORDER_SELF,
	ORDER_TOTAL,
};

/* The text of source files, one file at a time. The caller decides whose rights they are read with.
 */
struct source_reader {
	bool (*open)(void *ctx, const char *path, uint64_t *modified_ns);
	const char *(*line)(void *ctx, uint32_t line); /* of the open file; "" if there is none */
	void *ctx;
};

struct write_options {
	struct view_options view;
	/* For the table and the tree. */
	bool colour;
	unsigned int columns, rows; /* 0 for no limit */
	bool fills_screen;	    /* `rows` is what a terminal has room for, and not a wish */
	enum table_order order;
	const char *callers; /* a function, or a unique part of its name; or NULL */
	/* Without this a recording keeps what the view leaves out: a run cannot be had again. */
	bool filter_recording;
	/* For the HTML report, which holds no source text without it. May be NULL. */
	const struct source_reader *source;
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
	bool is_read;	    /* kprof reads it too */
	bool is_for_people; /* see view_options_for_people() */
	bool has_times;	    /* it has a use for the timeline */
	bool has_rows;	    /* it is text in columns */
	format_write_fn *write;
	format_diff_fn *write_diff; /* NULL if it cannot show a comparison */
};

/* Whether it holds each of a profile's sources, and not just the main one. */
static inline bool format_has_all_sources(const struct format *format)
{
	return format->is_for_people || (format->is_binary && format->is_read);
}

/* NULL if there is none. */
const struct format *format_at(size_t index);
const struct format *format_by_name(const char *name);
const struct format *format_by_extension(const char *path);

/* Where in `path` one of the format's extensions starts; else its end. */
const char *format_extension(const struct format *format, const char *path);

/* What a reader takes. See also input.h. */
#define READ_MAX_TEXT_BYTES (2 * GIB)
#define READ_MAX_LINE_BYTES (16 * MIB)
#define READ_MAX_PPROF_BYTES (256 * MIB)
#define READ_MAX_RECORD_BYTES (4 * MIB) /* one sample, location or string of pprof */
#define READ_MAX_DEPTH 65536
#define READ_MAX_FRAMES 200000000 /* in all the stacks of a pprof file, with inlined calls */

struct read_options {
	const char *sample_type; /* which of a pprof file's values, if not its default */
};

/* Reads a file or pipe, and tells its format from its content. `name` is for messages. */
int format_read(int fd, const char *name, struct profile **profile, struct error *err);
int format_read_with(int fd, const char *name, const struct read_options *options,
		     struct profile **profile, struct error *err);

/*
 * -o and -f: where a profile goes, and in which formats. An output is a sink (sink.h) and a format.
 * outputs_open() opens them all before the work starts, so that a bad one costs no run; the
 * outputs_protect_*() calls refuse those that would overwrite an input; outputs_write() fills them.
 */
#pragma once

#include "cli/command.h"
#include "cli/files/sink.h"
#include "format/format.h"

struct output_args {
	text_vec paths;
	const char *format;
	uint64_t rows;
	const char *sort, *callers;
	bool embed_source;
	const char *source_dir;
};

extern const struct option_group output_group; /* struct output_args */

struct output {
	struct sink *sink;
	const struct format *format;
};

/* Zeroed is empty. */
struct outputs {
	VEC(struct output) list;
	struct output_args args; /* borrowed */
};

/*
 * Opens all that was asked for; without -o, standard output, which gets the table if it is a
 * terminal or an option of the table is given, and otherwise folded stacks. Returns 0, STATUS_USAGE
 * or -errno.
 */
int outputs_open(struct outputs *outputs, const struct output_args *args, struct error *err);

/* One more. With a NULL `format`, the path decides. `path` is borrowed. */
int outputs_add(struct outputs *outputs, const char *path, const struct format *format,
		struct error *err);

/*
 * STATUS_USAGE if writing would overwrite `input`, under whatever name. That is a file, a store,
 * "-" for standard input, or NULL.
 */
int output_protect_input(const struct sink *sink, const char *input, struct error *err);
int outputs_protect_input(const struct outputs *outputs, const char *input, struct error *err);

/*
 * The same for an input that is part of the sum being written, which may replace it if nothing is
 * lost. Call it before reading the input, with a NULL `read`, and again with the profile read.
 */
int outputs_protect_summand(const struct outputs *outputs, const char *input,
			    const struct profile *read, struct error *err);

bool outputs_use_stdout(const struct outputs *outputs);

/* Whether standard output is the only output, and its reader has gone. */
bool outputs_are_unread(const struct outputs *outputs);

/* Writes one output to output->sink->stream. `options` has the colour and size that suit it. */
typedef int output_write_fn(const struct output *output, const struct write_options *options,
			    void *ctx, struct error *err);

/*
 * Writes and commits each, files first, and says which files it wrote. One that fails does not stop
 * the others; the last failure is returned, and earlier ones are logged.
 */
int outputs_write_with(struct outputs *outputs, const struct view_options *view,
		       output_write_fn *write, void *ctx, struct error *err);

/* The same, by each format's own writer. */
int outputs_write(struct outputs *outputs, const struct profile *profile,
		  const struct view_options *view, struct error *err);

/* Discards what was not written. */
void outputs_close(struct outputs *outputs);

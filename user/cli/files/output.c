#include "cli/files/output.h"

#include "base/container/buf.h"
#include "cli/files/source_file.h"
#include "cli/terminal/console.h"
#include "store/store.h"

/* On a terminal the table leaves this many lines for its heading, the summary and the prompt. */
#define ROWS_BESIDE_TABLE 12
#define ROWS_MIN 10
#define ROWS_MAX 30

static const char *format_name_at(size_t index)
{
	return format_at(index) ? format_at(index)->name : NULL;
}

static const char *order_name_at(size_t index)
{
	static const char *const names[] = { "self", "total" };

	return index < ARRAY_SIZE(names) ? names[index] : NULL;
}

static const struct option_spec output_specs[] = {
	{ "output", 'o', "FILE",
	  "write here, in the format of the extension: .html, .svg, .folded, .pb.gz, .pb.zst (a "
	  "recording), .otlp, .speedscope.json, .firefox.json.gz or .script. May be repeated; - "
	  "is standard output",
	  OPTION_TEXTS(struct output_args, paths), .completion = "file" },
	{ "format", 'f', "FORMAT", "the format, whatever the extension",
	  OPTION_TEXT(struct output_args, format), .choices = format_name_at },
	{ "rows", 'n', "N",
	  "functions in the table: a screenful on a terminal, or else all. With -n, a pipe gets "
	  "the table too",
	  OPTION_NUMBER(struct output_args, rows), .min = 1, .max = INT32_MAX },
	{ "sort", 0, "ORDER", "of the table's functions", OPTION_TEXT(struct output_args, sort),
	  .choices = order_name_at },
	{ "callers", 0, "FUNCTION",
	  "its callers and callees in place of the table; all levels with -f tree. A unique part "
	  "of the name is enough",
	  OPTION_TEXT(struct output_args, callers) },
	{ "embed-source", 0, NULL, "put the text of the sampled source lines in the HTML report",
	  OPTION_FLAG(struct output_args, embed_source) },
	{ "source-dir", 0, "DIR", "the same, and look for source files here first",
	  OPTION_DIR(struct output_args, source_dir) },
	{ 0 },
};

const struct option_group output_group = { "Output", output_specs };

static int refuse_extension(const char *path, struct error *err)
{
	struct buf known auto_buf = { 0 };

	for (size_t i = 0; format_at(i); i++)
		if (format_at(i)->extensions[0])
			buf_printf(&known, "%s, ", format_at(i)->extensions[0]);
	return usage_error(err, "cannot tell a format from the name %.600s: end it in %sor give -f",
			   path, buf_str(&known));
}

/* An option that was given and that only the table and the tree obey, or NULL. */
static const char *table_option(const struct output_args *args)
{
	return args->callers ? "--callers" : args->sort ? "--sort" : args->rows ? "-n" : NULL;
}

/* The option that asks for source text, or NULL. */
static const char *source_option(const struct output_args *args)
{
	return args->source_dir ? "--source-dir" : args->embed_source ? "--embed-source" : NULL;
}

int outputs_add(struct outputs *outputs, const char *path, const struct format *format,
		struct error *err)
{
	struct sink *sink with_cleanup(sink_freep) = NULL;
	int ret = sink_open(path, &sink, err);

	if (ret)
		return ret;
	if (!format)
		format = format_by_extension(path);
	if (!format && !sink->is_file)
		format = format_by_name(
			isatty(sink->fd) || table_option(&outputs->args) ? "table" : "folded");
	if (!format)
		return refuse_extension(path, err);
	if (format->is_binary && isatty(sink->fd))
		return usage_error(err, "the %s format is binary: write it to a file with -o FILE",
				   format->name);
	vec_for_each(other, &outputs->list)
		if (sink_same_file(other->sink, sink))
			return usage_error(err, "-o %.400s and -o %.400s name one file twice",
					   other->sink->path, path);
	if (vec_push(&outputs->list, (struct output){ sink, format }))
		return -ENOMEM;
	sink = NULL;
	return 0;
}

int outputs_open(struct outputs *outputs, const struct output_args *args, struct error *err)
{
	const struct format *format = args->format ? format_by_name(args->format) : NULL;
	bool has_table = false, has_page = false;
	int ret = 0;

	outputs->args = *args;
	if (args->source_dir && access(args->source_dir, X_OK))
		return error_sys(err, neg_errno(), "--source-dir %s", args->source_dir);
	if (!args->paths.len)
		ret = outputs_add(outputs, SINK_STDOUT, format, err);
	for (size_t i = 0; !ret && i < args->paths.len; i++)
		ret = outputs_add(outputs, args->paths.items[i], format, err);
	vec_for_each(output, &outputs->list) {
		has_table |= output->format->has_rows;
		has_page |= output->format == format_by_name("html");
	}
	if (!ret && source_option(args) && !has_page)
		log_warn("%s changes only the HTML report, and no output is one",
			 source_option(args));
	if (!ret && table_option(args) && !has_table)
		log_warn("%s changes only the table, and no output is a table", table_option(args));
	return ret;
}

static int protect_store(const struct sink *sink, const char *input, struct error *err)
{
	if (sink->is_file && store_holds_recording(input, sink->path))
		return usage_error(err, "%.600s is a recording of the store: write to another file",
				   sink->path);
	return 0;
}

int output_protect_input(const struct sink *sink, const char *input, struct error *err)
{
	struct stat st;

	if (!input || (strcmp(input, "-") ? stat(input, &st) : fstat(STDIN_FILENO, &st)))
		return 0;
	if (sink_overwrites(sink, &st))
		return usage_error(err, "%.600s is an input too: write to another file",
				   sink->is_stdout ? "standard output" : sink->path);
	return protect_store(sink, input, err);
}

/* An input may be replaced by a sum in its own format, if all that it held was read. */
static bool can_update(const struct output *output, const struct profile *read)
{
	const struct format *format = output->format;

	if (read && (read->meta.is_partial || !(format->is_binary || profile_is_bare(read))))
		return false;
	return output->sink->is_file && format->is_read &&
	       format == format_by_extension(output->sink->path);
}

int outputs_protect_summand(const struct outputs *outputs, const char *input,
			    const struct profile *read, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < outputs->list.len; i++) {
		const struct output *output = &outputs->list.items[i];

		ret = can_update(output, read) ? protect_store(output->sink, input, err)
					       : output_protect_input(output->sink, input, err);
	}
	return ret;
}

int outputs_protect_input(const struct outputs *outputs, const char *input, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < outputs->list.len; i++)
		ret = output_protect_input(outputs->list.items[i].sink, input, err);
	return ret;
}

bool outputs_use_stdout(const struct outputs *outputs)
{
	vec_for_each(output, &outputs->list)
		if (output->sink->is_stdout)
			return true;
	return false;
}

bool outputs_are_unread(const struct outputs *outputs)
{
	vec_for_each(output, &outputs->list)
		if (!output->sink->is_stdout || !sink_lost_its_reader(output->sink->fd))
			return false;
	return true;
}

static struct write_options options_for(const struct output_args *args, const struct output *output,
					const struct view_options *view)
{
	struct console console = console_of(output->sink->fd);
	int fit = MIN(MAX((int)console.rows - ROWS_BESIDE_TABLE, ROWS_MIN), ROWS_MAX);
	struct write_options options = {
		.view = output->format->is_for_people ? view_options_for_people(*view) : *view,
		.colour = console.colour,
		.columns = console.columns,
		.fills_screen = console.is_terminal && !args->rows,
		.callers = args->callers,
	};

	options.rows = options.fills_screen ? (unsigned int)fit : (unsigned int)args->rows;
	if (args->sort)
		options.order = strcmp(args->sort, "total") ? ORDER_SELF : ORDER_TOTAL;
	return options;
}

struct writing {
	const struct view_options *view;
	output_write_fn *write;
	void *ctx;
	struct buf paths; /* of the files written */
	int failure;	  /* the latest, which `err` describes */
	struct error *err;
};

static bool open_source(void *ctx, const char *path, uint64_t *modified_ns)
{
	struct source_file *file = ctx;
	bool is_open = source_file_open(file, path);

	*modified_ns = file->modified_ns;
	return is_open;
}

static const char *read_source_line(void *file, uint32_t line)
{
	return source_file_line(file, line);
}

static void write_one(const struct outputs *outputs, const struct output *output,
		      struct writing *job)
{
	struct write_options options = options_for(&outputs->args, output, job->view);
	struct source_file file with_cleanup(source_file_free) = {
		.source_dir = outputs->args.source_dir,
	};
	const struct source_reader reader = { open_source, read_source_line, &file };
	struct error own = { 0 };
	int ret;

	options.source = source_option(&outputs->args) ? &reader : NULL;
	ret = job->write(output, &options, job->ctx, &own);
	if (!ret || output->sink->write_error)
		ret = sink_commit(output->sink, &own);
	if (!ret && output->sink->is_file)
		buf_printf(&job->paths, "%s%s", job->paths.len ? ", " : "", output->sink->path);
	if (!ret)
		return;
	if (job->failure && strcmp(error_text(job->err, job->failure), error_text(&own, ret)) != 0)
		log_warn("%s", error_text(job->err, job->failure));
	job->failure = error_set(job->err, ret, "%s", error_text(&own, ret));
}

int outputs_write_with(struct outputs *outputs, const struct view_options *view,
		       output_write_fn *write, void *ctx, struct error *err)
{
	struct writing job = { view, write, ctx, .err = err };

	/* Files come first: a pipe's reader may be slow, or may never read. */
	vec_for_each(output, &outputs->list)
		if (output->sink->is_file)
			write_one(outputs, output, &job);
	vec_for_each(output, &outputs->list)
		if (!output->sink->is_file)
			write_one(outputs, output, &job);
	if (job.paths.len)
		log_info("Wrote %s", job.paths.data);
	buf_free(&job.paths);
	return job.failure;
}

static int write_profile(const struct output *output, const struct write_options *options,
			 void *profile, struct error *err)
{
	return output->format->write(profile, options, output->sink->stream, err);
}

int outputs_write(struct outputs *outputs, const struct profile *profile,
		  const struct view_options *view, struct error *err)
{
	return outputs_write_with(outputs, view, write_profile, (void *)profile, err);
}

void outputs_close(struct outputs *outputs)
{
	vec_for_each(output, &outputs->list)
		sink_free(output->sink);
	vec_free(&outputs->list);
}

/* Tells a profile's format from its first bytes, and hands it to that format's reader. */
#include "base/io/utf16.h"
#include "format/folded/folded.h"
#include "format/import/import.h"
#include "format/pprof/pprof.h"

#define WHAT_IS_READ "kprof reads recordings, pprof, folded text and some other profilers' files"

struct foreign_format {
	const char *magic, *description;
};

static const struct foreign_format foreign_formats[] = {
	{ "PERFILE2", "it is perf.data, not a recording" },
	{ "\177ELF", "it is a program, not a profile; to profile it: kprof record -- PROGRAM" },
	{ "\3757zXZ", "it is compressed with xz: xz -dc FILE | kprof report -" },
	{ "BZh9", "it is compressed with bzip2: bzip2 -dc FILE | kprof report -" },
	{ "PK\3\4", "it is a zip archive; unpack it first" },
	{ "\37\213", "it is compressed twice; unpack it first" },
	{ "(\265/\375", "it is compressed twice; unpack it first" },
	{ "<?xml", "it is a picture or other XML; " WHAT_IS_READ },
	{ "<svg", "it is a picture; " WHAT_IS_READ },
	{ "<!doctype", "it is a web page; " WHAT_IS_READ },
	{ "<html", "it is a web page; " WHAT_IS_READ },
};

static const char *describe_foreign(struct cursor start)
{
	for (size_t i = 0; i < ARRAY_SIZE(foreign_formats); i++) {
		struct cursor bytes = start;
		size_t len = strlen(foreign_formats[i].magic);
		const char *first = cursor_bytes(&bytes, len);

		if (first && !strncasecmp(first, foreign_formats[i].magic, len))
			return foreign_formats[i].description;
	}
	return memchr(start.data, 0, start.size) ? "it is not a profile; " WHAT_IS_READ : NULL;
}

static bool is_foreign(struct cursor start)
{
	bool is_big_endian;

	return !utf16_detect(start, &is_big_endian) && describe_foreign(start);
}

static int refuse_foreign(const struct reader_call *call, struct profile *profile UNUSED)
{
	return error_set(call->input->err, -EBADMSG, "%s", describe_foreign(call->start));
}

static const struct format_reader foreign_reader = { is_foreign, refuse_foreign, 0 };

/* Folded text has no mark of its own, so it comes last and takes all that is left. */
static const struct format_reader *const readers[] = {
	&pprof_reader,	 &foreign_reader, &json_reader,	       &bpftrace_reader,
	&memleak_reader, &bcc_reader,	  &perf_script_reader, &folded_reader,
};

static const struct format_reader *choose_reader(struct cursor start, bool may_run_perf)
{
	size_t i = 0;

	if (may_run_perf && perf_data_reader.detect(start))
		return &perf_data_reader;
	while (i + 1 < ARRAY_SIZE(readers) && !readers[i]->detect(start))
		i++;
	return readers[i];
}

static int read_any(struct reader_call *call, bool may_run_perf, struct profile *profile)
{
	const struct format_reader *reader;
	int ret = input_peek(call->input, &call->start);

	if (ret)
		return ret;
	if (!call->start.size)
		return error_set(call->input->err, -ENODATA, "it is empty");
	reader = choose_reader(call->start, may_run_perf);
	call->input->max_bytes = reader->max_bytes;
	return reader->read(call, profile);
}

static int read_file(int fd, const char *name, const struct read_options *options,
		     bool may_run_perf, struct profile **profile, struct error *err)
{
	struct error cause = { 0 };
	struct input input with_cleanup(input_free) = {
		.fd = fd,
		.max_bytes = READ_MAX_TEXT_BYTES,
		.err = &cause,
	};
	struct reader_call call = { &input, .name = name, .options = options };
	struct profile *made with_cleanup(profile_freep) = profile_new();
	int ret = made ? read_any(&call, may_run_perf, made) : -ENOMEM;

	if (ret == -EOVERFLOW)
		error_format(&cause, "its values add up to more than 2^62");
	if (ret)
		return error_set(err, ret, "cannot read %.600s: %s", name, error_text(&cause, ret));
	*profile = take_ptr(made);
	return 0;
}

int format_read_with(int fd, const char *name, const struct read_options *options,
		     struct profile **profile, struct error *err)
{
	return read_file(fd, name, options, true, profile, err);
}

/* Stores are read this way, and no file that lies in one may make an agent run a program. */
int format_read(int fd, const char *name, struct profile **profile, struct error *err)
{
	return read_file(fd, name, &(struct read_options){ 0 }, false, profile, err);
}

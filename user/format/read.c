/* Tells a profile's format from its first bytes, and hands it to that format's reader. */
#include "format/folded/folded.h"
#include "format/folded/utf16.h"
#include "format/input.h"
#include "format/pprof/pprof.h"

#define WHAT_IS_READ "kprof reads recordings, pprof and folded text"

struct foreign_format {
	const char *magic, *description;
};

static const struct foreign_format foreign_formats[] = {
	{ "PERFILE2", "it is perf.data; convert it: "
		      "perf script report stackcollapse -i FILE | kprof report -" },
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
	{ "{\"", "it is JSON; " WHAT_IS_READ },
	{ "{\n", "it is JSON; " WHAT_IS_READ },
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

static int read_pprof(struct input *input, const struct read_options *options,
		      struct profile *profile)
{
	struct buf data auto_buf = { 0 };

	input->max_bytes = READ_MAX_PPROF_BYTES;
	return input_read_all(input, &data)
		       ?: pprof_decode(cursor_over(data.data, data.len), options, profile,
				       input->err);
}

static int read_any(struct input *input, const char *name, const struct read_options *options,
		    struct profile *profile)
{
	struct utf16_source utf16 = { .source = input_read, .ctx = input };
	const char *foreign;
	struct cursor start;
	bool is_utf16;
	int ret = input_peek(input, &start);

	if (ret)
		return ret;
	if (!start.size)
		return error_set(input->err, -ENODATA, "it is empty");
	is_utf16 = utf16_detect(start, &utf16.is_big_endian);
	if (!is_utf16 && pprof_detect(start))
		return read_pprof(input, options, profile);
	foreign = is_utf16 ? NULL : describe_foreign(start);
	if (foreign)
		return error_set(input->err, -EBADMSG, "%s", foreign);
	if (options->sample_type && strcmp(options->sample_type, TYPE_SAMPLES) != 0)
		return error_set(input->err, -EINVAL, "it is folded text, which has only samples");
	if (is_utf16)
		return folded_read(utf16_read, &utf16, name, profile, input->err);
	return folded_read(input_read, input, name, profile, input->err);
}

static int read_input(int fd, struct cursor memory, const char *name,
		      const struct read_options *options, struct profile **profile,
		      struct error *err)
{
	struct error cause = { 0 };
	struct input input with_cleanup(input_free) = {
		.fd = fd,
		.raw = memory,
		.max_bytes = READ_MAX_TEXT_BYTES,
		.err = &cause,
	};
	struct profile *made with_cleanup(profile_freep) = profile_new();
	int ret = made ? read_any(&input, name, options, made) : -ENOMEM;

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
	return read_input(fd, cursor_over(NULL, 0), name, options, profile, err);
}

int format_read(int fd, const char *name, struct profile **profile, struct error *err)
{
	return format_read_with(fd, name, &(struct read_options){ 0 }, profile, err);
}

int format_read_memory(const void *data, size_t size, const char *name, struct profile **profile,
		       struct error *err)
{
	return read_input(-1, cursor_over(data, size), name, &(struct read_options){ 0 }, profile,
			  err);
}

/*
 * The reports of bcc's memleak. Each lists all that is outstanding at its time, so only the last
 * counts. Frames are leaf first, and older versions print no addresses.
 *
 *	[11:16:33] Top 10 stacks with outstanding allocations:
 *		80 bytes in 5 allocations from stack
 *			0x0000559b478700b7	main+0x6d [allocs]
 */
#include <inttypes.h>

#include "base/log.h"
#include "base/text/text.h"
#include "format/import/builder.h"
#include "format/import/import.h"
#include "format/lines.h"

#define TYPE_LEAKS "leaks"

struct reader {
	struct builder builder;
	struct skipped_lines skipped;
	VEC(struct profile_sample) samples; /* of the latest report */
	uint64_t top;			    /* the most stacks that it lists */
	bool is_open;			    /* the last sample's frames are being read */
};

static void reader_free(struct reader *r)
{
	builder_free(&r->builder);
	vec_free(&r->samples);
}

static bool parse_heading(const char *line, uint64_t *top)
{
	const char *next = strstr(line, "] Top ");

	if (!next)
		return false;
	next += strlen("] Top ");
	return scan_dec(&next, top) && !strcmp(next, " stacks with outstanding allocations:");
}

static bool parse_entry(const char *line, uint64_t *bytes, uint64_t *count)
{
	const char *next = skip_spaces(line);

	if (next == line || !scan_dec(&next, bytes) || !starts_with(next, " bytes in "))
		return false;
	next += strlen(" bytes in ");
	return scan_dec(&next, count) && !strcmp(next, " allocations from stack");
}

static int add_frame(struct reader *r, char *text)
{
	struct named_frame frame = { .kind = starts_with(text, "0xff") ? FRAME_KERNEL
								       : FRAME_USER };
	char *module;

	if (starts_with(text, "0x")) {
		text += strcspn(text, " \t");
		text += strspn(text, " \t");
	}
	module = strrchr(text, '[');
	if (module && module > text && module[-1] == ' ' && ends_with(module, "]")) {
		module[-1] = module[strlen(module) - 1] = '\0';
		frame.module = module + 1;
		frame.kind = strcmp(frame.module, "kernel") != 0 ? frame.kind : FRAME_KERNEL;
	}
	frame_cut_offset(text);
	frame.name = text;
	return builder_push_frame(&r->builder, &frame);
}

static int end_entry(struct reader *r)
{
	if (!r->is_open)
		return 0;
	r->is_open = false;
	return builder_end_stack(&r->builder, &vec_last(&r->samples)->stack);
}

static int begin_entry(struct reader *r, uint64_t bytes, uint64_t count)
{
	const struct profile_sample sample = { .count = (int64_t)count, .weight = (int64_t)bytes };
	const int ret = MAX(bytes, count) > PROFILE_MAX_TOTAL
				? -EOVERFLOW
				: end_entry(r) ?: vec_push(&r->samples, sample);

	r->is_open = !ret;
	return ret;
}

static int read_line(void *reader, char *line, uint64_t number)
{
	struct reader *r = reader;
	char *text = line + strspn(line, " \t");
	uint64_t top, bytes, count;
	int ret;

	if (parse_heading(line, &top)) {
		ret = end_entry(r);
		r->samples.len = 0;
		r->top = top;
		return ret;
	}
	if (parse_entry(line, &bytes, &count))
		return begin_entry(r, bytes, count);
	if (text == line || starts_with(text, "addr = ")) /* -a lists each block too */
		return 0;
	if (r->is_open)
		return add_frame(r, text);
	skipped_lines_add(&r->skipped, number);
	return 0;
}

static int read_text(const struct reader_call *call, struct profile *profile)
{
	struct error *err = call->input->err;
	struct reader r with_cleanup(reader_free) = { .builder = builder_over(profile, err) };
	const char *wanted = call->options->sample_type;
	int ret;

	if (wanted && strcmp(wanted, TYPE_LEAKS) != 0)
		return error_set(err, -EINVAL, "it is memleak's, which has only " TYPE_LEAKS);
	ret = format_lines_visit(call, read_line, &r) ?: end_entry(&r);
	if (!ret && !r.samples.len)
		return error_set(err, -ENODATA,
				 "its last report has no stack as bcc's memleak.py prints them");
	ret = ret ?: builder_set_source(&r.builder, TYPE_LEAKS, "bytes", MEASURE_WEIGHT);
	vec_for_each(sample, &r.samples)
		ret = ret ?: profile_add_sample(profile, sample);
	if (ret)
		return ret;
	skipped_lines_warn(&r.skipped, call->name);
	if (r.samples.len == r.top)
		log_warn("%s: memleak listed only its top %" PRIu64
			 " stacks, and there may be more",
			 call->name, r.top);
	return 0;
}

static int is_memleak_line(void *ctx UNUSED, char *line, uint64_t number UNUSED)
{
	uint64_t first, second;

	return parse_heading(line, &first) || parse_entry(line, &first, &second);
}

static bool detect(struct cursor start)
{
	return format_start_has_line(start, is_memleak_line, NULL);
}

const struct format_reader memleak_reader = { detect, read_text, READ_MAX_TEXT_BYTES };

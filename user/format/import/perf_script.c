/* The text of `perf script`: for each sample a heading, and then its frames, leaf first. */
#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/log.h"
#include "base/text/decimal.h"
#include "base/text/text.h"
#include "format/import/builder.h"
#include "format/import/import.h"
#include "format/import/perf_events.h"
#include "format/import/perf_heading.h"
#include "format/lines.h"

#define KERNEL_ADDR_MIN 0xff00000000000000
#define LOST_RECORD "PERF_RECORD_LOST lost "

/* A time past this counts from 1970, not from a boot. */
#define DATE_MIN_NS (1000000000 * NS_PER_SEC)

struct reader {
	struct builder builder;
	struct perf_events events;
	struct skipped_lines skipped;
	bool has_headings, has_untimed;
	uint64_t first_ns, last_ns, lost;
	uint64_t date_offset_ns; /* from perf's clock to the date; 0 if not known */

	/* The sample that is being read. */
	bool is_open, is_kept;
	struct profile_sample sample;
	uint64_t time_ns, inlined_addr;
	uint16_t cpu;
	struct buf rest; /* of its heading */
};

static void reader_free(struct reader *r)
{
	builder_free(&r->builder);
	buf_free(&r->rest);
}

/* What follows the address in "  7f443cc6f090 main+0x1f (/bin/app)"; NULL if there is none. */
static char *after_address(char *text, uint64_t *addr)
{
	const char *next = skip_spaces(text);

	if (!scan_hex(&next, addr) || (*next && !isblank((unsigned char)*next)))
		return NULL;
	return text + (skip_spaces(next) - text);
}

static enum frame_kind kind_of(uint64_t addr, const char *module)
{
	const char *base = path_base(module);

	if (addr >= KERNEL_ADDR_MIN || starts_with(module, "[kernel.") ||
	    starts_with(base, "vmlinux") || ends_with(base, ".ko"))
		return FRAME_KERNEL;
	if ((starts_with(base, "perf-") && ends_with(base, ".map")) ||
	    starts_with(base, "jitted-") || starts_with(base, "[JIT]"))
		return FRAME_JIT;
	return FRAME_USER;
}

/* Where a function's DWARF name is not its symbol, perf calls the function itself inlined. */
static int end_inlined(struct reader *r)
{
	const struct named_frame outermost = { .kind = kind_of(r->inlined_addr, "") };

	return r->builder.inlined.len ? builder_push_frame(&r->builder, &outermost) : 0;
}

static int add_frame(struct reader *r, uint64_t addr, char *text)
{
	const char *module = frame_cut_module(text) ?: FRAME_NAME_UNKNOWN;
	struct named_frame frame = { .name = text, .kind = kind_of(addr, module) };
	char stand_in[NAME_MAX + sizeof("[]")];
	const int ret = addr == r->inlined_addr ? 0 : end_inlined(r);

	if (ret)
		return ret;
	frame_cut_offset(text);
	r->inlined_addr = addr;
	if (!strcmp(module, "inlined"))
		return builder_add_inlined(&r->builder, text);
	if (frame.kind != FRAME_JIT && strcmp(module, FRAME_NAME_UNKNOWN) != 0)
		frame.module = module;
	/* perf's versions differ in what an address counts from, so a stand-in has no offset. */
	if (frame.module && (!*text || !strcmp(text, FRAME_NAME_UNKNOWN))) {
		snprintf(stand_in, sizeof(stand_in), *module == '[' ? "%.255s" : "[%.255s]",
			 path_base(module));
		frame.name = stand_in;
	}
	return builder_push_frame(&r->builder, &frame);
}

/* A sample without a stack has its frame in its heading, after a tracepoint's fields. */
static int add_only_frame(struct reader *r)
{
	uint64_t addr;
	char *text;

	if (!r->rest.len)
		return 0;
	text = after_address(perf_heading_find_address(r->rest.data) ?: r->rest.data, &addr);
	return text ? add_frame(r, addr, text) : 0;
}

static int end_sample(struct reader *r)
{
	const bool is_kept = r->is_open && r->is_kept;
	int ret = 0;

	r->is_open = false;
	if (!is_kept)
		return 0;
	if (!r->builder.stack.len && !r->builder.inlined.len)
		ret = add_only_frame(r);
	ret = ret ?: end_inlined(r) ?: builder_end_stack(&r->builder, &r->sample.stack);
	return ret ?: builder_add_timed(&r->builder, &r->sample, r->time_ns, r->cpu);
}

static int add_labels(struct reader *r, const struct perf_heading *heading)
{
	const char *const pairs[][2] = {
		{ LABEL_PROCESS, heading->comm },
		{ LABEL_THREAD, heading->comm },
		{ LABEL_PID, *heading->pid == '-' ? "" : heading->pid },
		{ LABEL_TID, *heading->tid == '-' ? "" : heading->tid },
	};
	struct profile *profile = r->builder.profile;
	struct profile_label labels[ARRAY_SIZE(pairs)];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		if (!*pairs[i][1])
			continue;
		if (profile_add_string(profile, pairs[i][0], &labels[count].key) ||
		    profile_add_string(profile, pairs[i][1], &labels[count++].value))
			return -ENOMEM;
	}
	return profile_add_labels(profile, labels, count, &r->sample.labels);
}

static int begin_sample(struct reader *r, const struct perf_heading *heading)
{
	int ret = end_sample(r);

	if (!ret)
		ret = perf_events_find(&r->events, heading->event,
				       heading->has_period ? &heading->period : NULL,
				       &r->sample.source, r->builder.err);
	r->is_open = true;
	r->is_kept = ret > 0;
	if (!r->is_kept)
		return ret;
	r->sample.count = 1;
	r->sample.weight = heading->has_period ? (int64_t)heading->period : 1;
	r->time_ns = heading->time_ns;
	r->cpu = heading->cpu;
	r->has_untimed |= !heading->has_time;
	r->first_ns = MIN(r->first_ns, r->time_ns);
	r->last_ns = MAX(r->last_ns, r->time_ns);
	buf_truncate(&r->rest, 0);
	buf_puts(&r->rest, heading->rest ?: "");
	return buf_status(&r->rest) ?: add_labels(r, heading);
}

static uint64_t seconds_after(const char *line, const char *mark)
{
	const char *text = strstr(line, mark);
	struct decimal seconds;
	int64_t ns;

	if (!text)
		return 0;
	text += strlen(mark);
	if (!decimal_parse(text, strcspn(text, " "), &seconds) ||
	    !decimal_to_fixed(seconds, 9, &ns))
		return 0;
	return (uint64_t)ns;
}

/* The lines of --header. Only a recording made with -k has a reference time. */
static int read_comment(struct reader *r, const char *line)
{
	struct profile *profile = r->builder.profile;

	if (starts_with(line, "# reference time: "))
		r->date_offset_ns = seconds_after(line, " = ") - seconds_after(line, "(TOD) = ");
	if (starts_with(line, "# hostname : "))
		return profile_add_string(profile, strchr(line, ':') + 2, &profile->meta.host);
	return 0;
}

static int read_frame(struct reader *r, char *line, uint64_t number)
{
	uint64_t addr;
	char *text = after_address(line, &addr);
	int ret = 0;

	/* -F +srcline puts a line of its own, after two spaces, under each frame. */
	if (!text && starts_with(line, "  ") && line[2] != ' ')
		return 0;
	if (!text)
		skipped_lines_add(&r->skipped, number);
	if (text && !r->is_open && !r->has_headings)
		ret = begin_sample(r, &(struct perf_heading){ "", "", "", "", .rest = NULL });
	if (ret || !r->is_open || !r->is_kept)
		return ret;
	if (text)
		return add_frame(r, addr, text);
	return end_inlined(r)
		       ?: builder_push_frame(&r->builder, &(struct named_frame){ .name = "" });
}

/* Known without its indent, which is often lost when text is pasted. */
static bool is_frame_with_module(char *line)
{
	uint64_t addr;

	return after_address(line, &addr) && ends_with(line, ")") && strstr(line, " (");
}

/* A frame's address starts its line, in columns that a tab or eight blanks come before. */
static bool is_untimed_without_stack(char *line)
{
	const char *field = *line == ' ' ? perf_heading_find_address(line) : NULL;
	const size_t indent = strspn(line, " ");

	return field &&
	       (field > line || indent + strcspn(line + indent, " ") == 1 + PERF_ADDRESS_COLUMNS);
}

static int read_line(void *reader, char *line, uint64_t number)
{
	struct reader *r = reader;
	const bool has_time = *line != '\t' && perf_heading_has_time(line);
	struct perf_heading heading;
	const char *lost;
	bool is_flat;

	if (!*line)
		return r->has_headings ? 0 : end_sample(r);
	if (*line == '#' && (!has_time || line[1] == ' '))
		return read_comment(r, line);
	is_flat =
		!has_time && (!r->has_headings || r->has_untimed) && is_untimed_without_stack(line);
	if (!has_time && !is_flat && (isblank((unsigned char)*line) || is_frame_with_module(line)))
		return read_frame(r, line, number);
	if (strstr(line, "PERF_RECORD_")) {
		lost = strstr(line, LOST_RECORD);
		r->lost += lost ? strtoull(lost + strlen(LOST_RECORD), NULL, 10) : 0;
		return end_sample(r);
	}
	/* Such as perf's own warnings, if both of its outputs went to the file. */
	if (!has_time && r->has_headings && !r->has_untimed &&
	    r->builder.profile->meta.sources->type) {
		skipped_lines_add(&r->skipped, number);
		return 0;
	}
	heading = perf_heading_parse(line);
	if (!has_time && !is_flat && !r->has_headings && !*heading.tid &&
	    strchr(heading.comm, ' ')) {
		skipped_lines_add(&r->skipped, number);
		return 0;
	}
	r->has_headings = true;
	return begin_sample(r, &heading);
}

/* Without a date, times count from the first sample. */
static void set_times(const struct reader *r, struct profile *profile)
{
	const struct profile_source *source = profile_main_source(profile);
	const bool is_clock = !strcmp(profile_string(profile, source->unit), UNIT_NANOSECONDS);
	const uint64_t date_ns = r->first_ns + r->date_offset_ns;

	profile->meta.start_ns = 0;
	if (r->has_untimed) {
		timeline_drop(&profile->timeline);
		return;
	}
	if (date_ns >= DATE_MIN_NS && date_ns <= PROFILE_MAX_TOTAL)
		profile->meta.start_ns = date_ns;
	profile->meta.duration_ns = r->last_ns - r->first_ns +
				    MAX(is_clock ? MIN(source->period, NS_PER_SEC) : 0, NS_PER_US);
	timeline_anchor(profile, profile->meta.start_ns - r->first_ns);
}

static int read_text(const struct reader_call *call, struct profile *profile)
{
	struct reader r with_cleanup(reader_free) = {
		.builder = builder_over(profile, call->input->err),
		.events = { .profile = profile, .wanted = call->options->sample_type },
		.first_ns = UINT64_MAX,
	};
	int ret;

	profile->timeline.is_kept = true;
	profile->meta.start_ns = 1; /* until set_times(): a copy keeps only a dated timeline */
	ret = format_lines_visit(call, read_line, &r) ?: end_sample(&r);
	ret = ret ?: perf_events_finish(&r.events, call->input->err);
	if (ret)
		return ret;
	set_times(&r, profile);
	skipped_lines_warn(&r.skipped, call->name);
	if (r.lost)
		log_warn("%s: perf lost %" PRIu64 " records", call->name, r.lost);
	return 0;
}

/* A folded stack may hold anything, but it ends in a count, and a heading does so only rarely. */
static int is_perf_line(void *ctx UNUSED, char *line, uint64_t number UNUSED)
{
	const char *last_word = strrchr(line, ' ');
	struct decimal count;
	uint64_t addr;

	if (*line == '#')
		return starts_with(line, "# captured on") || starts_with(line, "# perf version :");
	if (*line == '\t')
		return strspn(line + 1, " ") + strcspn(skip_spaces(line), " ") ==
			       PERF_ADDRESS_COLUMNS &&
		       after_address(line, &addr);
	if (!perf_heading_has_time(line) && !is_untimed_without_stack(line))
		return is_frame_with_module(line);
	return !last_word || !decimal_parse(last_word + 1, strlen(last_word + 1), &count);
}

static bool detect(struct cursor start)
{
	return format_start_has_line(start, is_perf_line, NULL);
}

const struct format_reader perf_script_reader = { detect, read_text, READ_MAX_TEXT_BYTES };

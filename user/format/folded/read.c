#include <ctype.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/text/decimal.h"
#include "base/text/parse.h"
#include "base/text/text.h"
#include "format/folded/folded.h"
#include "format/lines.h"
#include "profile/frames/wakers.h"
#include "profile/merge.h"

#define SUFFIX_BYTES 4 /* "_[k]" */

/* With this many bad lines, and fewer good ones, the text is something else. */
#define FOREIGN_LINES 10
#define HOPELESS_LINES 1000

/* With this many lines, all ending in two numbers, the first is not part of a name. */
#define DIFFERENTIAL_LINES 3

/* One location of the previous line's stack, kept so that a shared prefix is not parsed again. */
struct step {
	uint32_t location;
	uint32_t next;	/* the offset in the line at which the next location starts */
	uint32_t depth; /* frames so far, inlined ones included */
};

struct reader {
	struct profile *profile;
	struct error *err;
	uint64_t good_lines, lines_with_two_counts;
	struct skipped_lines skipped;

	/* A run is a frame with the inlined frames after it: one location, which is parsed once. */
	struct strtab runs;
	u32_vec location_of_run;

	struct buf last_text;
	VEC(struct step) path; /* root first */

	u32_vec stack;
	VEC(struct profile_line) lines;
	struct buf name;
};

static void reader_free(struct reader *r)
{
	strtab_free(&r->runs);
	vec_free(&r->location_of_run);
	buf_free(&r->last_text);
	vec_free(&r->path);
	vec_free(&r->stack);
	vec_free(&r->lines);
	buf_free(&r->name);
}

/* The k of "name_[k]", or 0. */
static char suffix_of(const char *frame, const char *end)
{
	bool has_one =
		end - frame > SUFFIX_BYTES && end[-1] == ']' && end[-3] == '[' && end[-4] == '_';

	return has_one ? end[-2] : '\0';
}

static enum frame_kind kind_of(const char *frame, const char *end)
{
	static const char *const marks[] = { FRAME_NAME_TRUNCATED, FRAME_NAME_RUNNABLE,
					     FRAME_NAME_GIL, FRAME_NAME_NOT_WOKEN };
	char suffix = suffix_of(frame, end);

	if (starts_with(frame, FRAME_PREFIX_WAKER) && end[-1] == ']')
		return FRAME_MARK;
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		if ((size_t)(end - frame) == strlen(marks[i]) && starts_with(frame, marks[i]))
			return FRAME_MARK;
	}
	/*
	 * async-profiler has 0 for a method that is interpreted, and 1 for one that C1 compiled. A
	 * stack that the JVM cut short can start with an inlined method.
	 */
	if (suffix && strchr("j01i", suffix))
		return FRAME_JIT;
	return suffix == 'k' ? FRAME_KERNEL : FRAME_USER;
}

static int add_line(struct reader *r, const char *name, const char *end)
{
	struct profile_line line = { 0 };

	buf_truncate(&r->name, 0);
	buf_add(&r->name, name, (size_t)(end - name));
	if (r->name.failed ||
	    profile_add_function(r->profile, r->name.data, NULL, NULL, &line.function))
		return -ENOMEM;
	return vec_push(&r->lines, line);
}

static int add_location(struct reader *r, const char *run, const char *end)
{
	struct profile_location location = { 0 };
	const char *gap;
	uint32_t id;

	r->lines.len = 0;
	for (; (gap = memrchr(run, ';', (size_t)(end - run))); end = gap) {
		if (add_line(r, gap + 1, end - SUFFIX_BYTES))
			return -ENOMEM;
	}
	location.kind = kind_of(run, end);
	r->profile->meta.is_partial |= location.kind == FRAME_JIT && suffix_of(run, end) != 'j';
	if (location.kind == FRAME_KERNEL || location.kind == FRAME_JIT)
		end -= SUFFIX_BYTES;
	if (add_line(r, run, end) ||
	    profile_add_lines(r->profile, r->lines.items, r->lines.len, &location.lines) ||
	    profile_add_location(r->profile, &location, &id))
		return -ENOMEM;
	return vec_push(&r->location_of_run, id);
}

static int push_run(struct reader *r, const char *run, const char *end, struct step step)
{
	uint32_t id;

	if (run == end) {
		run = FRAME_NAME_UNKNOWN;
		end = run + strlen(run);
	}
	if (strtab_intern(&r->runs, run, (size_t)(end - run), &id) ||
	    (id > r->location_of_run.len && add_location(r, run, end)))
		return -ENOMEM;
	step.location = r->location_of_run.items[id - 1];
	return vec_push(&r->path, step);
}

/* Cuts `path` back to what the new stack shares with the last: in sorted text, most of it. */
static void keep_shared_steps(struct reader *r, const char *text, size_t len)
{
	size_t kept = 0;

	for (size_t start = 0; kept < r->path.len; kept++) {
		size_t next = r->path.items[kept].next;

		if (next > MIN(len, r->last_text.len) ||
		    memcmp(text + start, r->last_text.data + start, next - start) != 0)
			break;
		start = next;
	}
	r->path.len = kept ? kept - 1 : 0; /* an inlined frame may now follow the last of them */
	buf_truncate(&r->last_text, 0);
	buf_add(&r->last_text, text, len);
}

static const char *frame_end(const char *frame, const char *end)
{
	return memchr(frame, ';', (size_t)(end - frame)) ?: end;
}

/* Brings `path` to the stack in `text`. An empty frame is an unknown one. */
static int follow_stack(struct reader *r, const char *text, const char *end)
{
	struct step step = r->path.len ? *vec_last(&r->path) : (struct step){ 0 };
	const char *run = text + step.next, *run_end = frame_end(run, end);

	while (step.depth++ < READ_MAX_DEPTH) {
		const char *next_end = run_end < end ? frame_end(run_end + 1, end) : NULL;

		if (!next_end || run == run_end || suffix_of(run_end + 1, next_end) != 'i') {
			step.next = (uint32_t)(run_end + 1 - text);
			if (push_run(r, run, run_end, step))
				return -ENOMEM;
			run = run_end + 1;
		}
		if (!next_end)
			return 0;
		run_end = next_end;
	}
	return error_set(r->err, -E2BIG, "a stack has more than %d frames, the limit",
			 READ_MAX_DEPTH);
}

static int add_stack(struct reader *r, const char *text, const char *end, uint32_t *id)
{
	int ret;

	end -= end[-1] == ';';
	keep_shared_steps(r, text, (size_t)(end - text));
	ret = buf_status(&r->last_text) ?: follow_stack(r, text, end);
	if (ret || vec_resize(&r->stack, r->path.len))
		return ret ?: -ENOMEM;
	for (size_t i = 0; i < r->path.len; i++)
		r->stack.items[r->path.len - 1 - i] = r->path.items[i].location;
	return profile_add_stack(r->profile, r->stack.items, r->stack.len, id);
}

static char *trim_end(const char *text, char *end)
{
	while (end > text && isblank((unsigned char)end[-1]))
		end--;
	return end;
}

/* If a blank and a number come before `end`, returns where the text before them ends. */
static char *before_count(const char *text, char *end, struct decimal *count)
{
	char *word = end;

	while (word > text && (isdigit((unsigned char)word[-1]) || strchr(".eE+-", word[-1])))
		word--;
	if (word == text || !isblank((unsigned char)word[-1]) ||
	    !decimal_parse(word, (size_t)(end - word), count))
		return NULL;
	end = trim_end(text, word);
	return end[-1] == ';' ? word - 1 : end; /* a name may be all blanks */
}

static int add_sample(struct reader *r, const char *text, const char *end, struct decimal count)
{
	struct profile *profile = r->profile;
	struct profile_sample sample = { 0 };
	unsigned int decimals = decimal_places(count);

	/* This fails if the counts so far are huge, and then rounding this one loses nothing. */
	if (decimals > profile->meta.decimals)
		profile_set_decimals(profile, decimals);
	if (!decimal_to_fixed(count, profile->meta.decimals, &sample.count))
		return -EOVERFLOW;
	sample.weight = sample.count;
	return add_stack(r, text, end, &sample.stack) ?: profile_add_sample(profile, &sample);
}

static int read_line(struct reader *r, char *line, size_t len, uint64_t number)
{
	char *text = line + strspn(line, " \t"), *end = trim_end(text, line + len);
	struct decimal count, other;

	r->profile->meta.is_partial |= *text == '#';
	if (text == end || *text == '#')
		return 0;
	end = memchr(line, 0, len) ? NULL : before_count(text, end, &count);
	if (!end) {
		r->profile->meta.is_partial = true;
		skipped_lines_add(&r->skipped, number);
		return 0;
	}
	r->good_lines++;
	r->lines_with_two_counts += !!before_count(text, end, &other);
	return add_sample(r, text, end, count);
}

static int judge(const struct reader *r, const char *name)
{
	if (!r->good_lines && !r->skipped.count)
		return error_set(r->err, -ENODATA, "it has only comments and blank lines");
	if (!r->good_lines ||
	    (r->skipped.count >= FOREIGN_LINES && r->skipped.count > r->good_lines))
		return error_set(r->err, -EBADMSG,
				 "it is not a profile: line %" PRIu64
				 " is not a folded stack such as "
				 "'main;work 12'",
				 r->skipped.first);
	if (r->lines_with_two_counts == r->good_lines && r->good_lines >= DIFFERENTIAL_LINES)
		return error_set(
			r->err, -EBADMSG,
			"every line has two counts, as in a differential flame graph; keep "
			"the second with: sed -E 's/ [0-9.]+( [0-9.]+)$/\\1/'");
	if (r->lines_with_two_counts * 2 > r->good_lines)
		log_warn("%s: lines end in two counts, as in a differential flame graph; the first "
			 "was read as part of a name",
			 name);
	if (r->skipped.count)
		log_warn("%s: skipped %" PRIu64
			 " line%s without a stack and a count, %s line %" PRIu64,
			 name, r->skipped.count, r->skipped.count > 1 ? "s" : "",
			 r->skipped.count > 1 ? "the first at" : "at", r->skipped.first);
	return 0;
}

static int read_text(const struct reader_call *call, struct profile *profile)
{
	struct reader r with_cleanup(reader_free) = { .profile = profile, .err = call->input->err };
	struct format_lines lines with_cleanup(format_lines_close) = { 0 };
	const char *type = call->options->sample_type;

	if (type && strcmp(type, TYPE_SAMPLES) != 0)
		return error_set(r.err, -EINVAL, "it is folded text, which has only samples");
	if (profile_add_string(profile, TYPE_SAMPLES, &profile->meta.sources[0].type) ||
	    profile_add_string(profile, UNIT_COUNT, &profile->meta.sources[0].unit))
		return -ENOMEM;
	format_lines_open(&lines, call);
	while (r.skipped.count < HOPELESS_LINES || r.skipped.count <= r.good_lines) {
		char *line;
		size_t len;
		int ret = format_lines_next(&lines, &line, &len);

		if (!ret)
			break;
		if (ret > 0)
			ret = read_line(&r, line, len, lines.reader.number);
		if (ret)
			return ret;
	}
	return judge(&r, call->name);
}

const struct format_reader folded_reader = { NULL, read_text, READ_MAX_TEXT_BYTES };

/*
 * speedscope's file: a table of frames, and profiles that refer to it. A sampled profile has stacks
 * and their weights; an evented one has the times at which frames open and close.
 */
#include "base/log.h"
#include "format/import/document.h"
#include "profile/merge.h"

static const struct unit {
	const char *name, *type, *kept_unit;
	enum profile_measure measure;
	unsigned int places; /* from the one unit to the other */
} units[] = {
	{ "none", TYPE_SAMPLES, UNIT_COUNT, MEASURE_COUNT, 0 },
	{ "bytes", "bytes", "bytes", MEASURE_WEIGHT, 0 },
	{ "nanoseconds", TYPE_TIME, UNIT_NANOSECONDS, MEASURE_WEIGHT_US, 0 },
	{ "microseconds", TYPE_TIME, UNIT_NANOSECONDS, MEASURE_WEIGHT_US, 3 },
	{ "milliseconds", TYPE_TIME, UNIT_NANOSECONDS, MEASURE_WEIGHT_US, 6 },
	{ "seconds", TYPE_TIME, UNIT_NANOSECONDS, MEASURE_WEIGHT_US, 9 },
};

struct reader {
	struct builder builder;
	u32_vec locations; /* by the index of the frame */
	size_t profile_count;
	const char *type;      /* that is kept; NULL until the first profile */
	const char *left_type; /* of a profile that was left out */

	/* The frame or profile that is being read. */
	struct buf name, file;
	uint32_t line;
	const struct unit *unit;
	bool is_evented;
	u32_vec open;		    /* locations, root first */
	u32_vec stacks;		    /* of each sample, or after each event */
	VEC(struct decimal) values; /* each sample's weight, or each event's time */

	/* The event that is being read. */
	char event_type;
	uint32_t event_location;
};

static void reader_free(struct reader *r)
{
	builder_free(&r->builder);
	vec_free(&r->locations);
	buf_free(&r->name);
	buf_free(&r->file);
	vec_free(&r->open);
	vec_free(&r->stacks);
	vec_free(&r->values);
}

static int take_name(void *reader, const char *text)
{
	struct buf *name = &((struct reader *)reader)->name;

	buf_puts(name, text);
	return buf_status(name);
}

static int take_file(void *reader, const char *text)
{
	struct buf *file = &((struct reader *)reader)->file;

	buf_puts(file, text);
	return buf_status(file);
}

static int take_line(void *reader, const char *text)
{
	uint32_t line = 0;

	((struct reader *)reader)->line = document_index(text, &line, NULL) ? 0 : line;
	return 0;
}

/* A file with a line is source text. Without one, writers give the executable file. */
static int end_frame(void *reader, const char *text UNUSED)
{
	struct reader *r = reader;
	struct named_frame frame = { .name = buf_str(&r->name), .line = r->line };
	uint32_t location;

	frame.kind = r->name.len ? frame_cut_suffix(r->name.data) : FRAME_USER;
	if (r->file.len && r->line) {
		frame.file = r->file.data;
		frame.kind = frame.kind == FRAME_USER ? FRAME_INTERP : frame.kind;
	} else if (r->file.len) {
		frame.module = r->file.data;
	}
	if (builder_add_location(&r->builder, &frame, &location))
		return -ENOMEM;
	buf_truncate(&r->name, 0);
	buf_truncate(&r->file, 0);
	r->line = 0;
	return vec_push(&r->locations, location);
}

static int count_profile(void *reader, const char *text UNUSED)
{
	((struct reader *)reader)->profile_count++;
	return 0;
}

static const struct document_rule frame_rules[] = {
	{ ".shared.frames.", JSON_END, end_frame },
	{ ".shared.frames..name", JSON_TEXT, take_name },
	{ ".shared.frames..file", JSON_TEXT, take_file },
	{ ".shared.frames..line", JSON_NUMBER, take_line },
	{ ".profiles.", JSON_END, count_profile },
	{ 0 },
};

static int find_location(struct reader *r, const char *text, uint32_t *location)
{
	uint32_t index;
	const int ret = document_index(text, &index, r->builder.err);

	if (ret)
		return ret;
	if (index >= r->locations.len)
		return error_set(r->builder.err, -EBADMSG, "it lacks the frame %u", index);
	*location = r->locations.items[index];
	return 0;
}

static int take_unit(void *reader, const char *text)
{
	struct reader *r = reader;

	for (r->unit = units; r->unit < units + ARRAY_SIZE(units); r->unit++) {
		if (!strcmp(r->unit->name, text))
			return 0;
	}
	return error_set(r->builder.err, -EBADMSG, "speedscope has no unit '%.32s'", text);
}

static int take_value(void *reader, const char *text)
{
	struct reader *r = reader;
	struct decimal value = { 0 };

	return document_amount(text, &value, r->builder.err) ?: vec_push(&r->values, value);
}

static int add_open_stack(struct reader *r)
{
	uint32_t stack = 0;
	int ret = 0;

	for (size_t i = r->open.len; !ret && i--;)
		ret = builder_push(&r->builder, r->open.items[i]);
	return ret ?: builder_end_stack(&r->builder, &stack) ?: vec_push(&r->stacks, stack);
}

static int take_sample_frame(void *reader, const char *text)
{
	struct reader *r = reader;
	uint32_t location = 0;

	return find_location(r, text, &location) ?: vec_push(&r->open, location);
}

static int end_sample(void *reader, const char *text UNUSED)
{
	struct reader *r = reader;
	const int ret = add_open_stack(r);

	r->open.len = 0;
	return ret;
}

static int take_event_type(void *reader, const char *text)
{
	((struct reader *)reader)->event_type = *text;
	return 0;
}

static int take_event_frame(void *reader, const char *text)
{
	return find_location(reader, text, &((struct reader *)reader)->event_location);
}

static int end_event(void *reader, const char *text UNUSED)
{
	struct reader *r = reader;

	r->is_evented = true;
	if (r->event_type == 'C' && r->open.len && *vec_last(&r->open) == r->event_location)
		r->open.len--;
	else if (r->event_type != 'O' || !r->event_location)
		return error_set(r->builder.err, -EBADMSG,
				 "event %zu neither opens a frame nor closes the innermost",
				 r->stacks.len + 1);
	else if (vec_push(&r->open, r->event_location))
		return -ENOMEM;
	r->event_type = '\0';
	r->event_location = 0;
	return add_open_stack(r);
}

/* Most writers make a profile of each thread. */
static int add_labels(struct reader *r, uint32_t *labels)
{
	struct profile *profile = r->builder.profile;
	struct profile_label label;

	if (r->profile_count < 2 || !r->name.len)
		return 0;
	if (profile_add_string(profile, LABEL_THREAD, &label.key) ||
	    profile_add_string(profile, r->name.data, &label.value))
		return -ENOMEM;
	return profile_add_labels(profile, &label, 1, labels);
}

static int find_weight(const struct reader *r, size_t index, int64_t *weight)
{
	const unsigned int places = r->unit->places + r->builder.profile->meta.decimals;
	int64_t next;

	if (!decimal_to_fixed(r->values.items[index], places, weight))
		return -EOVERFLOW;
	if (!r->is_evented)
		return 0;
	if (!decimal_to_fixed(r->values.items[MIN(index + 1, r->values.len - 1)], places, &next))
		return -EOVERFLOW;
	if (next < *weight)
		return error_set(r->builder.err, -EBADMSG, "event %zu is out of order", index + 2);
	*weight = next - *weight;
	return 0;
}

/* An empty stack is idle time, which speedscope leaves out of its totals too. */
static int add_samples(struct reader *r)
{
	struct profile *profile = r->builder.profile;
	const bool is_count = r->unit->measure == MEASURE_COUNT;
	struct profile_sample sample = { 0 };
	int ret =
		builder_set_source(&r->builder, r->unit->type, r->unit->kept_unit, r->unit->measure)
			?: add_labels(r, &sample.labels);

	/* This fails if the counts so far are huge, and then rounding loses nothing. */
	vec_for_each(value, &r->values)
		if (is_count && decimal_places(*value) > profile->meta.decimals)
			profile_set_decimals(profile, decimal_places(*value));
	for (size_t i = 0; !ret && i < r->stacks.len; i++) {
		ret = find_weight(r, i, &sample.weight);
		sample.stack = r->stacks.items[i];
		sample.count = is_count ? sample.weight : 1;
		if (!ret && sample.stack && sample.weight)
			ret = profile_add_sample(profile, &sample);
	}
	return ret;
}

static int end_profile(void *reader, const char *text UNUSED)
{
	struct reader *r = reader;
	int ret = 0;

	if (r->stacks.len != r->values.len)
		return error_set(r->builder.err, -EBADMSG, "a profile has %zu %s, but %zu %s",
				 r->stacks.len, r->is_evented ? "events" : "samples", r->values.len,
				 r->is_evented ? "times" : "weights");
	if (r->open.len)
		return error_set(r->builder.err, -EBADMSG, "a profile ends with frames still open");
	r->type = r->type ?: r->unit->type;
	if (!strcmp(r->type, r->unit->type))
		ret = add_samples(r);
	else
		r->left_type = r->unit->type;
	r->stacks.len = r->values.len = 0;
	r->is_evented = false;
	r->unit = units;
	buf_truncate(&r->name, 0);
	return ret;
}

static const struct document_rule profile_rules[] = {
	{ ".profiles..samples..", JSON_NUMBER, take_sample_frame },
	{ ".profiles..samples.", JSON_END, end_sample },
	{ ".profiles..weights.", JSON_NUMBER, take_value },
	{ ".profiles..events..type", JSON_TEXT, take_event_type },
	{ ".profiles..events..frame", JSON_NUMBER, take_event_frame },
	{ ".profiles..events..at", JSON_NUMBER, take_value },
	{ ".profiles..events.", JSON_END, end_event },
	{ ".profiles..name", JSON_TEXT, take_name },
	{ ".profiles..unit", JSON_TEXT, take_unit },
	{ ".profiles.", JSON_END, end_profile },
	{ 0 },
};

int speedscope_read(const struct document *document, struct profile *profile)
{
	const struct reader_call *call = document->call;
	const char *wanted = call->options->sample_type;
	struct reader r with_cleanup(reader_free) = {
		.builder = builder_over(profile, call->input->err),
		.type = wanted,
		.unit = units,
	};
	const int ret = document_walk(document, frame_rules, &r)
				?: document_walk(document, profile_rules, &r);

	if (ret)
		return ret;
	if (!r.profile_count)
		return error_set(r.builder.err, -ENODATA, "its list of profiles is empty");
	if (!profile_main_source(profile)->type)
		return error_set(r.builder.err, -EINVAL, "it has no sample type '%.64s', but %s",
				 wanted, r.left_type);
	if (r.left_type && !wanted)
		log_warn("%s: only the profiles of %s were read; --sample-type can also be %s",
			 call->name, r.type, r.left_type);
	return 0;
}

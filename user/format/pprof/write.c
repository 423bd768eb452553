/*
 * Protobuf messages merge when they are joined, so each sample, location and string is packed as a
 * Profile of its own, and the whole never stands in memory as structs.
 */
#include "base/text/text.h"
#include "format/pprof/events.h"
#include "format/protobuf.h"
#include "profile/merge.h"
#include "profile/view/select.h"

/* pprof tells mappings apart by their size too, so it is the same in every file. */
#define MAPPING_LIMIT (UINT64_C(1) << 47)

/* Running out of memory latches in `out`. */
struct encoder {
	const struct profile *profile;
	const struct pprof_options *options;
	uint32_t source_count;
	size_t value_count; /* in each sample: a count and a weight for each source, or one count */
	struct buf out, clean;
	struct strtab strings;
	VEC(uint32_t) string_numbers; /* of the profile's strings, once they are used */

	VEC(uint64_t) ids;
	VEC(Pb__Label) labels;
	VEC(Pb__Line) lines;
	VEC(Pb__Counter) counters;
	VEC(void *) pointers;

	/* How many were written, and the IDs of two that the writer adds when first needed. */
	uint64_t function_count, location_count, unknown_function, truncated_location;
};

static void encoder_free(struct encoder *e)
{
	buf_free(&e->out);
	buf_free(&e->clean);
	strtab_free(&e->strings);
	vec_free(&e->string_numbers);
	vec_free(&e->ids);
	vec_free(&e->labels);
	vec_free(&e->lines);
	vec_free(&e->counters);
	vec_free(&e->pointers);
}

static bool failed(struct encoder *e, int ret)
{
	e->out.failed |= ret != 0;
	return e->out.failed;
}

#define emit_one(e, field, item)                                                                   \
	do {                                                                                       \
		Pb__Profile part_ = PB__PROFILE__INIT;                                             \
		__typeof__(*part_.field) item_ = (item);                                           \
		part_.n_##field = 1;                                                               \
		part_.field = &item_;                                                              \
		protobuf_append(&(e)->out, &part_.base);                                           \
	} while (0)

/* protobuf-c takes a repeated message as an array of pointers. */
static void *point_at(struct encoder *e, void *items, size_t count, size_t item_size)
{
	if (failed(e, vec_resize(&e->pointers, count)))
		return NULL;
	for (size_t i = 0; i < count; i++)
		e->pointers.items[i] = (char *)items + i * item_size;
	return e->pointers.items;
}

#define pointers_to(e, vec) point_at(e, (vec)->items, (vec)->len, vec_item_size(vec))

/* Strict readers refuse a whole file for one string that is not UTF-8. */
static int64_t text(struct encoder *e, const char *string)
{
	uint32_t id = 0;

	buf_truncate(&e->clean, 0);
	text_add_clean(&e->clean, string, strlen(string));
	failed(e, buf_status(&e->clean) ?: strtab_intern_str(&e->strings, buf_str(&e->clean), &id));
	return id;
}

static int64_t string(struct encoder *e, uint32_t id)
{
	uint32_t *number = &e->string_numbers.items[id];

	if (id && !*number)
		*number = (uint32_t)text(e, profile_string(e->profile, id));
	return *number;
}

/* pprof takes the first mapping for the main program, so those two swap their numbers. */
static uint32_t mapping_number(const struct encoder *e, uint32_t id)
{
	uint32_t main = e->profile->meta.main_mapping ?: 1;

	return id == main ? 1 : id == 1 ? main : id;
}

static void emit_mapping(struct encoder *e, uint32_t number)
{
	const struct profile_mapping *from =
		&e->profile->mappings.items[mapping_number(e, number) - 1];
	Pb__Mapping mapping = PB__MAPPING__INIT;

	mapping.id = number;
	mapping.memory_limit = MAPPING_LIMIT;
	mapping.filename = string(e, from->path);
	mapping.build_id = string(e, from->build_id);
	/* Without these pprof looks for the files again, and may put other names in. */
	mapping.has_functions = mapping.has_filenames = true;
	mapping.has_line_numbers = mapping.has_inline_frames = true;
	if (!e->options->standard_only) {
		mapping.object_id = from->object_id;
		mapping.segments = string(e, from->segments);
		mapping.distribution = string(e, from->distribution);
		mapping.debug_package = string(e, from->debug_package);
	}
	emit_one(e, mapping, &mapping);
}

static void emit_function(struct encoder *e, const struct profile_function *from)
{
	Pb__Function function = PB__FUNCTION__INIT;

	function.id = ++e->function_count;
	function.name = string(e, from->name);
	/* It stays empty where it equals the name, or pprof would demangle and shorten that. */
	function.system_name = string(e, from->system_name);
	function.filename = string(e, from->file);
	function.start_line = from->start_line;
	emit_one(e, function, &function);
}

static uint64_t emit_mark_function(struct encoder *e, const char *name)
{
	Pb__Function function = PB__FUNCTION__INIT;

	function.id = ++e->function_count;
	function.name = text(e, name);
	emit_one(e, function, &function);
	return function.id;
}

static void add_line(struct encoder *e, uint64_t function, uint32_t number)
{
	Pb__Line line = PB__LINE__INIT;

	line.function_id = function;
	line.line = number;
	failed(e, vec_push(&e->lines, line));
}

/* The location gets the lines that add_line() has gathered since the previous one. */
static uint64_t emit_location(struct encoder *e, const struct profile_location *from)
{
	Pb__Location location = PB__LOCATION__INIT;

	location.id = ++e->location_count;
	location.mapping_id = mapping_number(e, from->mapping);
	location.address = from->offset;
	location.line = pointers_to(e, &e->lines);
	location.n_line = location.line ? e->lines.len : 0;
	if (!e->options->standard_only) {
		location.kind = from->kind;
		location.cause = from->cause ? text(e, cause_info(from->cause)->name) : 0;
	}
	emit_one(e, location, &location);
	e->lines.len = 0;
	return location.id;
}

static void emit_code(struct encoder *e)
{
	const struct profile *profile = e->profile;

	for (uint32_t number = 1; number <= profile->mappings.len; number++)
		emit_mapping(e, number);
	vec_for_each(function, &profile->functions)
		emit_function(e, function);
	vec_for_each(location, &profile->locations) {
		size_t count;
		const struct profile_line *lines = profile_lines(profile, location->lines, &count);

		for (size_t i = 0; i < count; i++)
			add_line(e, lines[i].function, lines[i].line);
		if (!count && e->options->standard_only) {
			if (!e->unknown_function)
				e->unknown_function = emit_mark_function(e, FRAME_NAME_UNKNOWN);
			add_line(e, e->unknown_function, 0);
		}
		emit_location(e, location);
	}
}

static uint64_t truncated_location(struct encoder *e)
{
	if (!e->truncated_location) {
		add_line(e, emit_mark_function(e, FRAME_NAME_TRUNCATED), 0);
		e->truncated_location =
			emit_location(e, &(struct profile_location){ .kind = FRAME_MARK });
	}
	return e->truncated_location;
}

static void emit_sample(struct encoder *e, const struct profile_sample *from)
{
	size_t depth, label_count, limit = e->options->max_depth ?: SIZE_MAX;
	const uint32_t *stack = profile_stack(e->profile, from->stack, &depth);
	const struct profile_label *labels = profile_labels(e->profile, from->labels, &label_count);
	int64_t values[2 * PROFILE_SOURCES_MAX] = { 0 };
	Pb__Sample sample = PB__SAMPLE__INIT;

	if (failed(e,
		   vec_resize(&e->ids, MIN(depth, limit)) ?: vec_resize(&e->labels, label_count)))
		return;
	for (size_t i = 0; i < e->ids.len; i++)
		e->ids.items[i] = stack[i];
	if (depth > limit)
		*vec_last(&e->ids) = truncated_location(e);
	for (size_t i = 0; i < label_count; i++) {
		e->labels.items[i] = (Pb__Label)PB__LABEL__INIT;
		e->labels.items[i].key = string(e, labels[i].key);
		e->labels.items[i].str = string(e, labels[i].value);
	}
	sample.n_location_id = e->ids.len;
	sample.location_id = e->ids.items;
	values[2 * (size_t)from->source] = from->count;
	values[2 * (size_t)from->source + 1] = from->weight;
	sample.n_value = e->value_count;
	sample.value = values;
	sample.label = pointers_to(e, &e->labels);
	sample.n_label = sample.label ? label_count : 0;
	emit_one(e, sample, &sample);
}

/* The first source's count is "samples", and another's "TYPE_samples". */
static Pb__ValueType describe_value(struct encoder *e, size_t column)
{
	const struct profile_source *source = &e->profile->meta.sources[column / 2];
	Pb__ValueType value = PB__VALUE_TYPE__INIT;
	struct buf name auto_buf = { 0 };

	if (column % 2) {
		value.type = string(e, source->type);
		value.unit = string(e, source->unit);
		return value;
	}
	if (column)
		buf_printf(&name, "%s_", profile_string(e->profile, source->type));
	buf_puts(&name, TYPE_SAMPLES);
	failed(e, buf_status(&name));
	value.type = text(e, buf_str(&name));
	value.unit = text(e, profile_count_unit(e->profile));
	return value;
}

static void emit_head(struct encoder *e)
{
	const struct profile_meta *meta = &e->profile->meta;
	Pb__ValueType values[2 * PROFILE_SOURCES_MAX], *types[2 * PROFILE_SOURCES_MAX] = { 0 };
	Pb__Profile head = PB__PROFILE__INIT;

	for (size_t i = 0; i < e->value_count; i++) {
		values[i] = describe_value(e, i);
		types[i] = &values[i];
	}
	head.n_sample_type = e->value_count;
	head.sample_type = types;
	head.period_type = types[e->value_count > 1];
	head.period = (int64_t)meta->sources[0].period;
	if (e->source_count > 1)
		head.default_sample_type = string(e, meta->sources[0].type);
	head.time_nanos = (int64_t)meta->start_ns;
	head.duration_nanos = (int64_t)meta->duration_ns;
	protobuf_append(&e->out, &head.base);
}

static void add_counter(struct encoder *e, const char *name, uint64_t value)
{
	Pb__Counter counter = PB__COUNTER__INIT;

	counter.name = text(e, name);
	counter.value = value;
	failed(e, vec_push(&e->counters, counter));
}

static void describe_health(struct encoder *e, Pb__Recording *recording)
{
	const struct health *health = &e->profile->health;

	for (size_t i = 0; i < health_field_count; i++)
		add_counter(e, health_fields[i].name, health_get(health, &health_fields[i]));
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
		if (health->causes[cause])
			add_counter(e, cause_info(cause)->name, health->causes[cause]);
	}
	recording->health = pointers_to(e, &e->counters);
	if (!recording->health)
		return;
	recording->n_health = health_field_count;
	recording->causes = recording->health + health_field_count;
	recording->n_causes = e->counters.len - health_field_count;
}

static Pb__Subject describe_subject(struct encoder *e, const struct health_subject *from)
{
	Pb__Subject subject = PB__SUBJECT__INIT;

	subject.cause = text(e, cause_info(from->cause)->name);
	subject.text = text(e, from->text);
	return subject;
}

static Pb__Source describe_source(struct encoder *e, const struct profile_source *from)
{
	Pb__Source source = PB__SOURCE__INIT;

	source.measure = from->measure;
	source.event = string(e, from->event);
	source.frequency_hz = from->frequency_hz;
	source.period = from->period;
	return source;
}

static void emit_recording(struct encoder *e)
{
	const struct profile_meta *meta = &e->profile->meta;
	Pb__Source sources[PROFILE_SOURCES_MAX], *pointers[PROFILE_SOURCES_MAX];
	Pb__Subject subjects[HEALTH_SUBJECTS_MAX], *subject_pointers[HEALTH_SUBJECTS_MAX];
	Pb__Recording recording = PB__RECORDING__INIT;
	Pb__Profile part = PB__PROFILE__INIT;

	for (size_t i = 0; e->source_count > 1 && i < e->source_count; i++) {
		sources[i] = describe_source(e, &meta->sources[i]);
		pointers[recording.n_sources++] = &sources[i];
	}
	recording.sources = pointers;
	for (size_t i = 0; i < HEALTH_SUBJECTS_MAX && e->profile->health.subjects[i].cause; i++) {
		subjects[i] = describe_subject(e, &e->profile->health.subjects[i]);
		subject_pointers[recording.n_subjects++] = &subjects[i];
	}
	recording.subjects = subject_pointers;
	recording.version = e->source_count > 1 ? RECORDING_VERSION : RECORDING_VERSION_ONE_SOURCE;
	recording.measure = meta->sources[0].measure;
	recording.event = string(e, meta->sources[0].event);
	recording.command = string(e, meta->command);
	recording.target = string(e, meta->target);
	recording.host = string(e, meta->host);
	recording.kernel_release = string(e, meta->kernel_release);
	recording.kernel_build_id = string(e, meta->kernel_build_id);
	recording.main_mapping_id = mapping_number(e, meta->main_mapping);
	recording.whole_runs = meta->whole_runs;
	recording.frequency_hz = meta->sources[0].frequency_hz;
	recording.run_options = meta->run_options;
	recording.max_depth = meta->max_depth;
	recording.profile_bytes_max = meta->profile_bytes_max;
	recording.from_text = profile_is_bare(e->profile);
	recording.timeline = e->profile->timeline.is_kept + e->profile->timeline.is_thinned;
	recording.decimals = meta->decimals;
	if (meta->has_health)
		describe_health(e, &recording);
	part.kprof = &recording;
	protobuf_append(&e->out, &part.base);
}

/*
 * A set of labels is ordered by the numbers of its keys. Keys go first in the table of strings, so
 * that a reader gets the same order even if a function has the name of one.
 */
static void number_label_keys(struct encoder *e)
{
	uint32_t *numbers = e->string_numbers.items;
	size_t count;

	vec_for_each(sample, &e->profile->samples) {
		const struct profile_label *labels =
			profile_labels(e->profile, sample->labels, &count);

		while (count--)
			numbers[labels[count].key] = 1;
	}
	for (uint32_t id = 0; id < e->string_numbers.len; id++) {
		if (numbers[id])
			numbers[id] = (uint32_t)text(e, profile_string(e->profile, id));
	}
}

int pprof_encode(const struct profile *profile, const struct pprof_options *options,
		 struct buf *out, size_t *plain_bytes)
{
	struct encoder e with_cleanup(encoder_free) = { .profile = profile, .options = options };

	if (vec_resize(&e.string_numbers, strtab_count(&profile->strings)))
		return -ENOMEM;
	e.source_count = profile_source_count(profile);
	e.value_count =
		2 * (size_t)e.source_count - (e.source_count == 1 && !profile_has_weights(profile));
	number_label_keys(&e);
	emit_head(&e);
	if (!options->standard_only)
		emit_recording(&e);
	emit_code(&e);
	vec_for_each(sample, &profile->samples)
		emit_sample(&e, sample);
	if (!options->standard_only)
		failed(&e, pprof_write_events(profile, &e.out));
	for (uint32_t id = 0; id < strtab_count(&e.strings); id++)
		emit_one(&e, string_table, (char *)strtab_str(&e.strings, id));
	if (buf_status(&e.out) || packing_pack(options->packing, e.out.data, e.out.len, out))
		return -ENOMEM;
	if (plain_bytes)
		*plain_bytes = e.out.len;
	return 0;
}

static int write_packed(const struct profile *profile, const struct view_options *view,
			enum packing packing, FILE *out, struct error *err)
{
	struct profile *chosen with_cleanup(profile_freep) = NULL;
	struct pprof_options options = { .packing = packing };
	struct buf data auto_buf = { 0 };
	int ret = view && view_selects(view) ? profile_select(profile, view, &chosen, err) : 0;

	if (!ret)
		ret = pprof_encode(chosen ?: profile, &options, &data, NULL);
	if (!ret)
		fwrite(data.data, 1, data.len, out);
	return ret;
}

int pprof_write(const struct profile *profile, const struct write_options *options, FILE *out,
		struct error *err)
{
	return write_packed(profile, &options->view, PACKING_GZIP, out, err);
}

int recording_write(const struct profile *profile, const struct write_options *options, FILE *out,
		    struct error *err)
{
	return write_packed(profile, options->filter_recording ? &options->view : NULL,
			    PACKING_ZSTD, out, err);
}

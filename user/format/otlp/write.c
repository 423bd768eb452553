#include <xxhash.h>

#include "base/text/parse.h"
#include "base/text/text.h"
#include "format/otlp/conventions.h"
#include "format/otlp/dictionary.h"
#include "format/otlp/otlp.h"
#include "format/protobuf.h"
#include "profile/merge.h"
#include "profile/view/select.h"

/* What one of the profile's sets of labels has become. */
struct label_set {
	bool is_done;
	uint32_t resource;   /* in `resources` */
	uint32_t attributes; /* in `attribute_lists`: the sample's own */
};

/* A sample, in the order of writing. */
struct row {
	uint32_t resource, source, sample;
};

/* How the samples of one source are written. */
struct shape {
	bool is_counted; /* their values are counts, each of which stands for a period */
	bool has_values; /* beside times */
};

/* Running out of memory latches in the dictionary. */
struct encoder {
	const struct profile *profile;
	struct otlp_dictionary dictionary;
	struct shape shapes[PROFILE_SOURCES_MAX];

	struct strtab resources;       /* packed */
	struct strtab attribute_lists; /* arrays of indexes */
	VEC(struct label_set) label_sets;
	VEC(struct row) rows;

	/* With times: the events by sample, and where each sample's events start. */
	event_vec events;
	VEC(size_t) event_starts;

	/* For the set of labels or the sample in hand. */
	label_vec labels;
	VEC(int32_t) attributes;
	VEC(int64_t) values;
	VEC(uint64_t) times;
	struct buf key, text, resource;
};

static void encoder_free(struct encoder *e)
{
	otlp_dictionary_free(&e->dictionary);
	strtab_free(&e->resources);
	strtab_free(&e->attribute_lists);
	vec_free(&e->label_sets);
	vec_free(&e->rows);
	vec_free(&e->events);
	vec_free(&e->event_starts);
	vec_free(&e->labels);
	vec_free(&e->attributes);
	vec_free(&e->values);
	vec_free(&e->times);
	buf_free(&e->key);
	buf_free(&e->text);
	buf_free(&e->resource);
}

static bool failed(struct encoder *e, int ret)
{
	e->dictionary.failed |= ret != 0;
	return e->dictionary.failed;
}

static char *clean(struct encoder *e, struct buf *buf, const char *prefix, const char *text)
{
	buf_truncate(buf, 0);
	buf_puts(buf, prefix ?: "");
	text_add_clean(buf, text, strlen(text));
	failed(e, buf_status(buf));
	return (char *)buf_str(buf);
}

static void add_attribute(struct encoder *e, const struct otlp_attribute *attribute,
			  const char *text)
{
	Otlp__KeyValue pair = OTLP__KEY_VALUE__INIT, *pairs = &pair;
	Otlp__Resource resource = OTLP__RESOURCE__INIT;
	Otlp__Value value = OTLP__VALUE__INIT;
	uint64_t number;

	if (attribute->is_number && parse_dec(text, &number) && number <= INT64_MAX) {
		value.kind_case = OTLP__VALUE__KIND_NUMBER;
		value.number = (int64_t)number;
	} else {
		value.kind_case = OTLP__VALUE__KIND_TEXT;
		value.text = clean(e, &e->text, attribute->prefix, text);
	}
	if (attribute->is_of_sample) {
		int32_t index = otlp_dictionary_attribute(&e->dictionary, attribute->key, &value);

		failed(e, vec_push(&e->attributes, index));
		return;
	}
	pair.key = clean(e, &e->key, NULL, attribute->key);
	pair.value = &value;
	resource.attributes = &pairs;
	resource.n_attributes = 1;
	protobuf_append(&e->resource, &resource.base);
}

/* Keys must be unique, and another tool's pprof file can repeat one. Its first value counts. */
static bool repeats_key(const label_vec *labels, size_t index, const char *key)
{
	while (index--)
		if (!strcmp(otlp_attribute_of(labels->items[index].key, labels).key, key))
			return true;
	return false;
}

static int set_default(label_vec *labels, const char *key, const char *value)
{
	return value && !labels_get(labels, key) ? labels_set(labels, key, value) : 0;
}

static const struct label_set *convert_labels(struct encoder *e, uint32_t id)
{
	struct label_set *set = &e->label_sets.items[id];
	label_vec *labels = &e->labels;

	if (set->is_done || failed(e, labels_load(labels, e->profile, id)) ||
	    failed(e, set_default(labels, LABEL_HOST, profile_run_label(e->profile, LABEL_HOST))) ||
	    failed(e, set_default(labels, LABEL_SERVICE, labels_get(labels, LABEL_PROCESS))))
		return set;
	set->is_done = true;
	e->attributes.len = 0;
	buf_truncate(&e->resource, 0);
	for (size_t i = 0; i < labels->len; i++) {
		struct otlp_attribute attribute = otlp_attribute_of(labels->items[i].key, labels);

		if (*attribute.key && !repeats_key(labels, i, attribute.key))
			add_attribute(e, &attribute, labels->items[i].value);
	}
	failed(e, buf_status(&e->resource));
	failed(e, strtab_intern(&e->resources, buf_str(&e->resource), e->resource.len,
				&set->resource));
	failed(e, strtab_intern(&e->attribute_lists, e->attributes.items,
				e->attributes.len * sizeof(int32_t), &set->attributes));
	return set;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(a->resource, b->resource) ?:
	       COMPARE(a->source, b->source)	 ?: COMPARE(a->sample, b->sample);
}

static int order_samples(struct encoder *e)
{
	const struct profile *profile = e->profile;

	if (vec_resize(&e->label_sets, strtab_count(&profile->label_sets)) ||
	    vec_resize(&e->rows, profile->samples.len))
		return -ENOMEM;
	for (uint32_t i = 0; i < e->rows.len; i++) {
		const struct profile_sample *sample = &profile->samples.items[i];

		e->rows.items[i] = (struct row){ convert_labels(e, sample->labels)->resource,
						 sample->source, i };
	}
	vec_sort(&e->rows, compare_rows);
	return 0;
}

static int compare_events(const void *left, const void *right)
{
	const struct timeline_event *a = left, *b = right;

	return COMPARE(a->sample, b->sample) ?: COMPARE(a->time_ns, b->time_ns);
}

/* The events of a thinned timeline do not add up to the samples, so those are written as sums. */
static int order_events(struct encoder *e)
{
	const struct timeline *timeline = &e->profile->timeline;

	if (!timeline->is_kept || timeline->is_thinned || !timeline->events.len)
		return 0;
	if (vec_append(&e->events, timeline->events.items, timeline->events.len) ||
	    vec_resize(&e->event_starts, e->profile->samples.len + 1))
		return -ENOMEM;
	vec_sort(&e->events, compare_events);
	vec_for_each(event, &e->events)
		e->event_starts.items[event->sample + 1]++;
	for (size_t i = 1; i < e->event_starts.len; i++)
		e->event_starts.items[i] += e->event_starts.items[i - 1];
	return 0;
}

/*
 * Receivers know a CPU profile as counts of samples with a period, so it is written so if that
 * keeps its weights. Any other source is written as its weights.
 */
static void choose_shapes(struct encoder *e)
{
	const struct profile *profile = e->profile;

	for (uint32_t i = 0; i < profile_source_count(profile); i++)
		e->shapes[i].is_counted =
			!strcmp(profile_string(profile, profile->meta.sources[i].type), "cpu");
	vec_for_each(sample, &profile->samples)
		e->shapes[sample->source].is_counted &=
			(uint64_t)sample->weight ==
			(uint64_t)sample->count * profile->meta.sources[sample->source].period;
	e->shapes[0].is_counted |= !profile_has_weights(profile);
	vec_for_each(event, &e->events) {
		struct shape *shape = &e->shapes[profile->samples.items[event->sample].source];

		shape->has_values |= !shape->is_counted || event->count != 1;
	}
}

static void gather_values(struct encoder *e, uint32_t index)
{
	const struct profile_sample *sample = &e->profile->samples.items[index];
	const struct shape *shape = &e->shapes[sample->source];
	const size_t *starts = e->event_starts.items;

	e->values.len = e->times.len = 0;
	for (size_t i = starts ? starts[index] : 0; starts && i < starts[index + 1]; i++) {
		const struct timeline_event *event = &e->events.items[i];

		failed(e, vec_push(&e->times, event->time_ns));
		if (shape->has_values)
			failed(e, vec_push(&e->values,
					   shape->is_counted ? event->count : event->weight));
	}
	if (!e->times.len)
		failed(e, vec_push(&e->values, shape->is_counted ? sample->count : sample->weight));
}

/* Appends a Profile that holds only this sample. */
static void pack_sample(struct encoder *e, uint32_t index, struct buf *out)
{
	const struct profile_sample *from = &e->profile->samples.items[index];
	uint32_t attributes = e->label_sets.items[from->labels].attributes;
	Otlp__Sample sample = OTLP__SAMPLE__INIT, *samples = &sample;
	Otlp__Profile part = OTLP__PROFILE__INIT;

	gather_values(e, index);
	sample.stack = otlp_dictionary_stack(&e->dictionary, from->stack);
	sample.attributes = (void *)strtab_str(&e->attribute_lists, attributes);
	sample.n_attributes = strtab_size(&e->attribute_lists, attributes) / sizeof(int32_t);
	sample.values = e->values.items;
	sample.n_values = e->values.len;
	sample.times_ns = e->times.items;
	sample.n_times_ns = e->times.len;
	part.samples = &samples;
	part.n_samples = 1;
	protobuf_append(out, &part.base);
}

static Otlp__ValueType value_type(struct encoder *e, const char *type, const char *unit)
{
	Otlp__ValueType value = OTLP__VALUE_TYPE__INIT;

	value.type = otlp_dictionary_string(&e->dictionary, type);
	value.unit = otlp_dictionary_string(&e->dictionary, unit);
	return value;
}

/*
 * Parca demands a period's type. Pyroscope knows off-CPU time by its having no period, and names
 * any other profile after the type of a period that is not 0. So where the period varies it is 1,
 * which is true of values that are weights: they need no scaling.
 */
static void pack_description(struct encoder *e, uint32_t index, struct buf *out)
{
	const struct profile *profile = e->profile;
	const struct profile_source *source = &profile->meta.sources[index];
	const char *type = profile_string(profile, source->type);
	Otlp__Profile head = OTLP__PROFILE__INIT;
	Otlp__ValueType values, period;

	if (!index && !profile_has_weights(profile))
		period = value_type(e, TYPE_SAMPLES, profile_count_unit(profile));
	else
		period = value_type(e, type, profile_string(profile, source->unit));
	values = e->shapes[index].is_counted
			 ? value_type(e, TYPE_SAMPLES, profile_count_unit(profile))
			 : period;
	head.sample_type = &values;
	head.period_type = &period;
	head.period = strcmp(type, "off_cpu") != 0 ? (int64_t)(source->period ?: 1) : 0;
	head.time_ns = profile->meta.start_ns;
	head.duration_ns = profile->meta.duration_ns;
	protobuf_append(out, &head.base);
}

/* A profile that is sent again has the same ID, so a receiver can drop the copy. */
static void pack_id(const struct encoder *e, uint32_t resource, struct buf *profile)
{
	uint64_t seed = XXH3_64bits(strtab_str(&e->resources, resource),
				    strtab_size(&e->resources, resource));
	Otlp__Profile part = OTLP__PROFILE__INIT;
	XXH128_canonical_t id;

	XXH128_canonicalFromHash(&id, XXH3_128bits_withSeed(buf_str(profile), profile->len, seed));
	part.id = (ProtobufCBinaryData){ sizeof(id.digest), id.digest };
	protobuf_append(profile, &part.base);
}

/* Appends a Request that holds only the resource of row `*next`, and moves on to the next one. */
static void pack_resource(struct encoder *e, size_t *next, struct buf *out)
{
	Otlp__ResourceProfiles resource = OTLP__RESOURCE_PROFILES__INIT, *resources = &resource;
	Otlp__ScopeProfiles scope = OTLP__SCOPE_PROFILES__INIT, *scopes = &scope;
	const struct row *row = e->rows.items + *next, *end = e->rows.items + e->rows.len;
	struct buf profiles[PROFILE_SOURCES_MAX] = { 0 };
	ProtobufCBinaryData packed[PROFILE_SOURCES_MAX];
	Otlp__Request request = OTLP__REQUEST__INIT;
	Otlp__Scope kprof = OTLP__SCOPE__INIT;
	uint32_t id = row->resource;

	while (row < end && row->resource == id) {
		struct buf *profile = &profiles[scope.n_profiles];
		uint32_t source = row->source;

		pack_description(e, source, profile);
		for (; row < end && row->resource == id && row->source == source; row++)
			pack_sample(e, row->sample, profile);
		if (e->profile->meta.start_ns)
			pack_id(e, id, profile);
		failed(e, buf_status(profile));
		packed[scope.n_profiles++] =
			(ProtobufCBinaryData){ profile->len, (uint8_t *)buf_str(profile) };
	}
	*next = (size_t)(row - e->rows.items);
	kprof.name = "kprof";
	kprof.version = KPROF_VERSION;
	scope.scope = &kprof;
	scope.profiles = packed;
	resource.resource = (ProtobufCBinaryData){ strtab_size(&e->resources, id),
						   (uint8_t *)strtab_str(&e->resources, id) };
	resource.scope_profiles = &scopes;
	resource.n_scope_profiles = 1;
	request.resource_profiles = &resources;
	request.n_resource_profiles = 1;
	protobuf_append(out, &request.base);
	for (size_t i = 0; i < scope.n_profiles; i++)
		buf_free(&profiles[i]);
}

int otlp_encode(const struct profile *profile, size_t max_depth, struct buf *out)
{
	struct encoder e with_cleanup(encoder_free) = {
		.profile = profile,
		.dictionary = { .profile = profile, .max_depth = max_depth },
	};

	if (failed(&e, order_samples(&e) ?: order_events(&e)))
		return -ENOMEM;
	choose_shapes(&e);
	for (size_t next = 0; next < e.rows.len;)
		pack_resource(&e, &next, out);
	return otlp_dictionary_pack(&e.dictionary, out);
}

int otlp_write(const struct profile *profile, const struct write_options *options, FILE *out,
	       struct error *err)
{
	struct profile *chosen with_cleanup(profile_freep) = NULL;
	auto_buf struct buf data = { 0 };
	int ret = view_selects(&options->view)
			  ? profile_select(profile, &options->view, &chosen, err)
			  : 0;

	ret = ret ?: otlp_encode(chosen ?: profile, 0, &data);
	if (!ret)
		fwrite(data.data, 1, data.len, out);
	return ret;
}

#include "profile/merge.h"

#include "base/text/decimal.h"
#include "base/text/parse.h"

#define LEFT_OUT UINT32_MAX

/* Each array maps a number of `from` to that of `into`, and holds 0 until it is first needed. */
struct merger {
	struct profile *into;
	const struct profile *from;
	const struct merge_options *options;
	u32_vec locations, stacks, label_sets;
	u32_vec samples;		       /* indexes plus one; only if a timeline is copied */
	uint32_t sources[PROFILE_SOURCES_MAX]; /* or LEFT_OUT; these are known from the start */
	bool drops_weights;		       /* since one of the two has none */

	u32_vec stack;
	VEC(struct profile_line) lines;
	label_vec labels;
};

static void merger_free(struct merger *m)
{
	vec_free(&m->locations);
	vec_free(&m->stacks);
	vec_free(&m->label_sets);
	vec_free(&m->samples);
	vec_free(&m->stack);
	vec_free(&m->lines);
	vec_free(&m->labels);
}

static int copy_string(struct merger *m, uint32_t *id)
{
	return profile_add_string(m->into, profile_string(m->from, *id), id);
}

static int copy_mapping(struct merger *m, uint32_t *id)
{
	struct profile_mapping mapping;

	if (!*id)
		return 0;
	mapping = m->from->mappings.items[*id - 1];
	if (copy_string(m, &mapping.path) || copy_string(m, &mapping.build_id) ||
	    copy_string(m, &mapping.segments) || copy_string(m, &mapping.distribution) ||
	    copy_string(m, &mapping.debug_package))
		return -ENOMEM;
	return profile_add_mapping(m->into, &mapping, id);
}

static int copy_lines(struct merger *m, uint32_t *id)
{
	const struct profile *from = m->from;
	size_t count;
	const struct profile_line *lines = profile_lines(from, *id, &count);

	if (count && m->options->no_inline) {
		lines += count - 1;
		count = 1;
	}
	if (vec_resize(&m->lines, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		const struct profile_function *f = &from->functions.items[lines[i].function - 1];

		m->lines.items[i].line = lines[i].line;
		if (profile_add_function_at(m->into, profile_string(from, f->name),
					    profile_string(from, f->system_name),
					    profile_string(from, f->file), f->start_line,
					    &m->lines.items[i].function))
			return -ENOMEM;
	}
	return profile_add_lines(m->into, m->lines.items, count, id);
}

static int copy_location(struct merger *m, uint32_t id)
{
	struct profile_location location = m->from->locations.items[id - 1];

	if (copy_mapping(m, &location.mapping) || copy_lines(m, &location.lines))
		return -ENOMEM;
	return profile_add_location(m->into, &location, &m->locations.items[id]);
}

/* The name of a stack's first frame, if that is to become its process; else NULL. */
static const char *root_process(const struct merger *m, uint32_t stack_id)
{
	const struct profile *from = m->from;
	const struct profile_location *root;
	const struct profile_line *lines;
	size_t depth, count;
	const uint32_t *stack = profile_stack(from, stack_id, &depth);

	if (!m->options->root_is_process || !depth)
		return NULL;
	root = &from->locations.items[stack[depth - 1] - 1];
	lines = profile_lines(from, root->lines, &count);
	if (root->kind != FRAME_USER || count != 1)
		return NULL;
	return profile_string(from, from->functions.items[lines->function - 1].name);
}

static int copy_stack(struct merger *m, uint32_t id)
{
	const bool *dropped = m->options->dropped_locations;
	size_t depth;
	const uint32_t *stack = profile_stack(m->from, id, &depth);

	if (root_process(m, id))
		depth--;
	m->stack.len = 0;
	for (size_t i = 0; i < depth; i++) {
		if (dropped && dropped[stack[i] - 1])
			continue;
		if ((!m->locations.items[stack[i]] && copy_location(m, stack[i])) ||
		    vec_push(&m->stack, m->locations.items[stack[i]]))
			return -ENOMEM;
	}
	return profile_add_stack(m->into, m->stack.items, m->stack.len, &m->stacks.items[id]);
}

/* `result` gets the set's number in `into` plus 1, as 0 means not yet copied; or LEFT_OUT. */
static int copy_labels(struct merger *m, uint32_t id, const char *process, uint32_t *result)
{
	const struct merge_options *options = m->options;
	int ret = labels_load(&m->labels, m->from, id);

	if (!ret && process)
		ret = labels_set(&m->labels, LABEL_PROCESS, process);
	if (ret)
		return ret;
	if (!labels_match(&m->labels, options->only, options->only_count)) {
		*result = LEFT_OUT;
		return 0;
	}
	if (options->relabel)
		ret = options->relabel(options->ctx, &m->labels);
	for (size_t i = 0; !ret && i < options->add_count; i++)
		ret = labels_set(&m->labels, options->add[i].key, options->add[i].value);
	if (!ret)
		ret = labels_store(&m->labels, m->into, result);
	if (!ret)
		++*result;
	return ret;
}

static int copy_sample(struct merger *m, size_t index, int64_t scale)
{
	struct profile_sample sample = m->from->samples.items[index];
	const char *process = root_process(m, sample.stack);
	uint32_t uncached = 0, *labels = process ? &uncached : &m->label_sets.items[sample.labels];
	int ret;

	sample.source = m->sources[sample.source];
	if (sample.source == LEFT_OUT)
		return 0;
	ret = *labels ? 0 : copy_labels(m, sample.labels, process, labels);
	if (ret || *labels == LEFT_OUT)
		return ret;
	if (!m->stacks.items[sample.stack] && copy_stack(m, sample.stack))
		return -ENOMEM;
	sample.stack = m->stacks.items[sample.stack];
	sample.labels = *labels - 1;
	if (m->drops_weights) {
		if (__builtin_mul_overflow(sample.count, scale, &sample.count))
			return -EOVERFLOW;
		sample.weight = sample.count;
	}
	ret = profile_add_sample(m->into, &sample);
	if (!ret && m->samples.len)
		m->samples.items[index] = m->into->latest_sample + 1;
	return ret;
}

/* A timeline that lacked some profile's samples would mislead, so a sum has one only if all do. */
static int prepare_timeline(struct merger *m)
{
	struct timeline *timeline = &m->into->timeline;
	const struct timeline *more = &m->from->timeline;

	if (!m->into->samples.len && more->is_kept) {
		timeline->is_kept = true;
		timeline->limit = more->limit;
	}
	if (!more->is_kept && m->from->samples.len)
		timeline_drop(timeline);
	timeline->is_thinned |= timeline->is_kept && more->is_thinned;
	return timeline->is_kept ? vec_resize(&m->samples, m->from->samples.len) : 0;
}

static int copy_events(struct merger *m)
{
	for (size_t i = 0; m->samples.len && i < m->from->timeline.events.len; i++) {
		struct timeline_event event = m->from->timeline.events.items[i];

		event.sample = m->samples.items[event.sample];
		if (event.sample-- && timeline_add(m->into, event))
			return -ENOMEM;
	}
	return 0;
}

static int copy_samples(struct merger *m)
{
	const struct profile *from = m->from;
	size_t first = MIN(m->options->first_sample, from->samples.len);
	size_t count = MIN(m->options->sample_count ?: SIZE_MAX, from->samples.len - first);
	int64_t scale = profile_count_of_one(m->into) / profile_count_of_one(from);
	int ret = 0;

	if (vec_resize(&m->locations, from->locations.len + 1) ||
	    vec_resize(&m->stacks, strtab_count(&from->stacks)) ||
	    vec_resize(&m->label_sets, strtab_count(&from->label_sets)))
		return -ENOMEM;
	for (size_t i = first; !ret && i < first + count; i++) {
		if (!m->options->dropped_samples || !m->options->dropped_samples[i])
			ret = copy_sample(m, i, scale);
	}
	return ret;
}

/* The description of `from`, in the numbers of `into`, and without its sources. */
static int copy_meta(struct merger *m, struct profile_meta *meta)
{
	uint32_t *const strings[] = {
		&meta->command,	       &meta->target,	       &meta->host,
		&meta->kernel_release, &meta->kernel_build_id,
	};

	*meta = m->from->meta;
	memset(meta->sources, 0, sizeof(meta->sources));
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		if (copy_string(m, strings[i]))
			return -ENOMEM;
	}
	return copy_mapping(m, &meta->main_mapping);
}

static void merge_times(struct profile_meta *meta, const struct profile_meta *more)
{
	uint64_t end_ns =
		MAX(meta->start_ns + meta->duration_ns, more->start_ns + more->duration_ns);

	if (meta->start_ns && more->start_ns) {
		meta->start_ns = MIN(meta->start_ns, more->start_ns);
		meta->duration_ns = end_ns - meta->start_ns;
	} else {
		meta->start_ns = meta->start_ns ?: more->start_ns;
		meta->duration_ns += more->duration_ns;
	}
}

static bool has_weights(const struct profile *profile, const struct profile_source *source)
{
	return source->type && strcmp(profile_string(profile, source->type), TYPE_SAMPLES) != 0;
}

static bool same_string(const struct profile *a, uint32_t in_a, const struct profile *b,
			uint32_t in_b)
{
	return !strcmp(profile_string(a, in_a), profile_string(b, in_b));
}

static const char *kind_of(const struct profile *profile, const struct profile_source *source)
{
	return profile_is_bare(profile) ? "folded text" : profile_string(profile, source->type);
}

/* Plain counts go with any one source that is shown in samples. */
static int check_units(const struct profile *a, const struct profile_source *x,
		       const struct profile *b, const struct profile_source *y, struct error *err)
{
	if (has_weights(a, x) && has_weights(b, y)) {
		if (same_string(a, x->type, b, y->type) && same_string(a, x->unit, b, y->unit))
			return 0;
	} else if (profile_source_count(a) > 1 || profile_source_count(b) > 1) {
		return error_set(err, -EINVAL,
				 "one has only counts, and the other has several sample types");
	} else if (x->measure == MEASURE_COUNT && y->measure == MEASURE_COUNT) {
		return 0;
	}
	return error_set(err, -EINVAL, "the units differ: %.64s in %.64s, and %.64s in %.64s",
			 kind_of(a, x), profile_shown_unit(a, x), kind_of(b, y),
			 profile_shown_unit(b, y));
}

/* Counts add up only if each sample stands for the same weight, or if there are no weights. */
static void merge_measures(struct merger *m, struct profile_source *sum,
			   const struct profile_source *more)
{
	struct profile *into = m->into;
	bool same_rate = sum->period == more->period && sum->frequency_hz == more->frequency_hz;

	m->drops_weights = !has_weights(into, sum) || !has_weights(into, more);
	if (m->drops_weights && has_weights(into, sum)) {
		vec_for_each(sample, &into->samples)
			sample->weight = sample->count;
		into->total_weight = into->total_count;
		sum->type = more->type;
		sum->unit = more->unit;
	}
	if (!m->drops_weights && (sum->measure != more->measure || !same_rate)) {
		bool is_time = sum->measure != MEASURE_WEIGHT && more->measure != MEASURE_WEIGHT &&
			       !strcmp(profile_string(into, sum->unit), "nanoseconds");

		sum->measure = is_time ? MEASURE_WEIGHT_US : MEASURE_WEIGHT;
	}
	sum->event = sum->event == more->event ? more->event : 0;
	sum->frequency_hz = sum->frequency_hz == more->frequency_hz ? more->frequency_hz : 0;
	sum->period = sum->period == more->period ? more->period : 0;
}

static int merge_source(struct merger *m, uint32_t index, bool is_main, struct error *err)
{
	const struct profile_source *original = &m->from->meta.sources[index];
	struct profile_source source = *original, *sources = m->into->meta.sources;
	uint32_t known = sources->type ? profile_source_count(m->into) : 0,
		 *to = &m->sources[index];
	int ret;

	if (copy_string(m, &source.type) || copy_string(m, &source.unit) ||
	    copy_string(m, &source.event))
		return -ENOMEM;
	*to = 0;
	if ((!is_main || !known) && profile_add_source(m->into, &source, to))
		return error_set(err, -E2BIG, "that makes more than %d sample types, the limit",
				 PROFILE_SOURCES_MAX);
	if (*to >= known)
		return 0;
	ret = check_units(m->into, &sources[*to], m->from, original, err);
	if (!ret)
		merge_measures(m, &sources[*to], &source);
	return ret;
}

static int merge_sources(struct merger *m, struct error *err)
{
	const char *only = m->options->only_source;
	bool is_main = !m->options->adds_sources;
	int ret = 0;

	for (uint32_t i = 0; !ret && i < profile_source_count(m->from); i++) {
		m->sources[i] = LEFT_OUT;
		if (only &&
		    strcmp(profile_string(m->from, m->from->meta.sources[i].type), only) != 0)
			continue;
		ret = merge_source(m, i, is_main, err);
		is_main = false;
	}
	return ret;
}

/* Whether it says nothing of units: it is new, or an empty result that was saved and read back. */
static bool is_blank(const struct profile *profile)
{
	return !profile_main_source(profile)->type ||
	       (!profile->samples.len && !profile_has_weights(profile));
}

#define keep_if_same(member) (meta->member = meta->member == more.member ? more.member : 0)

static int merge_meta(struct merger *m, struct error *err)
{
	struct profile_meta *meta = &m->into->meta, more;
	int ret;

	if (copy_meta(m, &more))
		return -ENOMEM;
	if (is_blank(m->into)) {
		*meta = more;
		return merge_sources(m, err);
	}
	if (is_blank(m->from))
		return 0;
	ret = merge_sources(m, err);
	if (ret)
		return ret;
	/* Times that count from each profile's own start have no common axis. */
	if (m->into->samples.len && m->from->samples.len && (!meta->start_ns || !more.start_ns))
		timeline_drop(&m->into->timeline);
	merge_times(meta, &more);
	meta->whole_runs =
		meta->whole_runs && more.whole_runs ? meta->whole_runs + more.whole_runs : 0;
	keep_if_same(command);
	keep_if_same(target);
	keep_if_same(host);
	keep_if_same(kernel_release);
	keep_if_same(kernel_build_id);
	keep_if_same(main_mapping);
	keep_if_same(max_depth);
	keep_if_same(profile_bytes_max);
	meta->run_options &= more.run_options;
	keep_if_same(has_health);
	return profile_set_decimals(m->into, MAX(meta->decimals, more.decimals));
}

int profile_check_units(const struct profile *a, const struct profile *b, struct error *err)
{
	if (is_blank(a) || is_blank(b))
		return 0;
	return check_units(a, profile_main_source(a), b, profile_main_source(b), err);
}

int profile_merge_with(struct profile *into, const struct profile *from,
		       const struct merge_options *options, struct error *err)
{
	struct merger m with_cleanup(merger_free) = {
		.into = into,
		.from = from,
		.options = options,
	};
	int ret = merge_meta(&m, err) ?: prepare_timeline(&m) ?: copy_samples(&m) ?: copy_events(&m);

	if (ret == -EOVERFLOW)
		return error_set(err, ret, "the values add up to more than 2^62");
	if (!ret)
		health_add(&into->health, &from->health);
	return ret;
}

int profile_merge(struct profile *into, const struct profile *from, struct error *err)
{
	return profile_merge_with(into, from, &(struct merge_options){ 0 }, err);
}

int profile_replace_with_copy(struct profile **profile, const struct merge_options *options,
			      struct error *err)
{
	struct profile *copy with_cleanup(profile_freep) = profile_new();
	int ret = copy ? profile_merge_with(copy, *profile, options, err) : -ENOMEM;

	if (ret)
		return ret;
	profile_free(*profile);
	*profile = take_ptr(copy);
	return 0;
}

int profile_align_processes(struct profile **profile, const struct profile *other,
			    struct error *err)
{
	if (!profile_is_bare(*profile) || !other->samples.len ||
	    !profile_label(other, other->samples.items[0].labels, LABEL_PROCESS))
		return 0;
	return profile_replace_with_copy(profile,
					 &(struct merge_options){ .root_is_process = true }, err);
}

int profile_align_scales(struct profile *a, struct profile *b)
{
	unsigned int decimals = MAX(a->meta.decimals, b->meta.decimals);

	if (a->meta.sources[0].measure != b->meta.sources[0].measure)
		a->meta.sources[0].measure = b->meta.sources[0].measure = MEASURE_WEIGHT;
	return profile_set_decimals(a, decimals) ?: profile_set_decimals(b, decimals);
}

int profile_set_decimals(struct profile *profile, unsigned int decimals)
{
	int64_t scale = decimal_scale(decimals - profile->meta.decimals);

	if (scale == 1)
		return 0;
	if (MAX(profile->total_count, profile->total_weight) > PROFILE_MAX_TOTAL / scale)
		return -EOVERFLOW;
	vec_for_each(sample, &profile->samples) {
		sample->count *= scale;
		sample->weight *= scale;
	}
	profile->total_count *= scale;
	profile->total_weight *= scale;
	profile->meta.decimals = decimals;
	return 0;
}

int64_t profile_count_of_one(const struct profile *profile)
{
	return decimal_scale(profile->meta.decimals);
}

const char *profile_count_unit(const struct profile *profile)
{
	static const char *const units[] = { UNIT_COUNT, "thousandths", "millionths",
					     "billionths" };

	return units[profile->meta.decimals / 3];
}

#include "profile/merge.h"

#include "base/text/parse.h"
#include "profile/view.h"

#define LEFT_OUT UINT32_MAX

/* Each array maps a number of `from` to that of `into`, and holds 0 until it is first needed. */
struct merger {
	struct profile *into;
	const struct profile *from;
	const struct merge_options *options;
	u32_vec locations, stacks, label_sets;
	bool drops_weights; /* since one of the two has none */

	u32_vec stack;
	VEC(struct profile_line) lines;
	label_vec labels;
};

static void merger_free(struct merger *m)
{
	vec_free(&m->locations);
	vec_free(&m->stacks);
	vec_free(&m->label_sets);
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
		if (profile_add_function(m->into, profile_string(from, f->name),
					 profile_string(from, f->system_name),
					 profile_string(from, f->file),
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

/* Gives one more than the new set's number, or LEFT_OUT. */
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

static int copy_sample(struct merger *m, struct profile_sample sample, int64_t scale)
{
	const char *process = root_process(m, sample.stack);
	uint32_t uncached = 0, *labels = process ? &uncached : &m->label_sets.items[sample.labels];
	int ret = *labels ? 0 : copy_labels(m, sample.labels, process, labels);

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
	return profile_add_sample(m->into, &sample);
}

static int copy_samples(struct merger *m)
{
	const struct profile *from = m->from;
	size_t first = MIN(m->options->first_sample, from->samples.len);
	size_t count = MIN(m->options->sample_count ?: SIZE_MAX, from->samples.len - first);
	int64_t scale = decimal_scale(m->into->meta.decimals) / decimal_scale(from->meta.decimals);
	int ret = 0;

	if (vec_resize(&m->locations, from->locations.len + 1) ||
	    vec_resize(&m->stacks, strtab_count(&from->stacks)) ||
	    vec_resize(&m->label_sets, strtab_count(&from->label_sets)))
		return -ENOMEM;
	for (size_t i = first; !ret && i < first + count; i++) {
		if (!m->options->dropped_samples || !m->options->dropped_samples[i])
			ret = copy_sample(m, from->samples.items[i], scale);
	}
	return ret;
}

/* The other profile's description, in the numbers of `into`. */
static int copy_meta(struct merger *m, struct profile_meta *meta)
{
	uint32_t *const strings[] = {
		&meta->type,   &meta->unit, &meta->event,	   &meta->command,
		&meta->target, &meta->host, &meta->kernel_release, &meta->kernel_build_id,
	};

	*meta = m->from->meta;
	meta->from_text &= !m->options->root_is_process;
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

/* Counts add up only if each sample stands for the same weight, or if there are no weights. */
static void merge_measures(struct merger *m, const struct profile_meta *more)
{
	struct profile *into = m->into;
	struct profile_meta *meta = &into->meta;
	bool same_rate = meta->period == more->period && meta->frequency_hz == more->frequency_hz;

	m->drops_weights = !profile_has_weights(into) || !profile_has_weights(m->from);
	if (m->drops_weights && profile_has_weights(into)) {
		vec_for_each(sample, &into->samples)
			sample->weight = sample->count;
		into->total_weight = into->total_count;
		meta->type = more->type;
		meta->unit = more->unit;
	}
	if (m->drops_weights || (meta->measure == more->measure && same_rate))
		return;
	if (meta->measure != MEASURE_WEIGHT && more->measure != MEASURE_WEIGHT &&
	    !strcmp(profile_string(into, meta->unit), "nanoseconds"))
		meta->measure = MEASURE_WEIGHT_US;
	else
		meta->measure = MEASURE_WEIGHT;
}

/* Whether it says nothing of units: it is new, or is an empty result that was saved and read back.
 */
static bool is_blank(const struct profile *profile)
{
	return !profile->meta.type || (!profile->samples.len && !profile_has_weights(profile));
}

#define keep_if_same(member) (meta->member = meta->member == more.member ? more.member : 0)

static int merge_meta(struct merger *m)
{
	struct profile_meta *meta = &m->into->meta, more;

	if (copy_meta(m, &more))
		return -ENOMEM;
	if (is_blank(m->into)) {
		*meta = more;
		return 0;
	}
	if (is_blank(m->from))
		return 0;
	merge_measures(m, &more);
	merge_times(meta, &more);
	meta->whole_runs =
		meta->whole_runs && more.whole_runs ? meta->whole_runs + more.whole_runs : 0;
	keep_if_same(event);
	keep_if_same(command);
	keep_if_same(target);
	keep_if_same(host);
	keep_if_same(kernel_release);
	keep_if_same(kernel_build_id);
	keep_if_same(main_mapping);
	keep_if_same(frequency_hz);
	keep_if_same(period);
	keep_if_same(max_depth);
	keep_if_same(profile_bytes_max);
	meta->run_options &= more.run_options;
	keep_if_same(has_health);
	keep_if_same(from_text);
	return profile_set_decimals(m->into, MAX(meta->decimals, more.decimals));
}

static bool same_string(const struct profile *a, uint32_t in_a, const struct profile *b,
			uint32_t in_b)
{
	return !strcmp(profile_string(a, in_a), profile_string(b, in_b));
}

int profile_check_units(const struct profile *a, const struct profile *b, struct error *err)
{
	const struct profile_meta *x = &a->meta, *y = &b->meta;

	if (is_blank(a) || is_blank(b))
		return 0;
	if (!profile_has_weights(a) || !profile_has_weights(b)) {
		if (x->measure == MEASURE_COUNT && y->measure == MEASURE_COUNT)
			return 0;
	} else if (same_string(a, x->type, b, y->type) && same_string(a, x->unit, b, y->unit)) {
		return 0;
	}
	return error_set(err, -EINVAL, "the units differ: %.64s in %.64s, and %.64s in %.64s",
			 x->from_text ? "folded text" : profile_string(a, x->type), view_unit(a),
			 y->from_text ? "folded text" : profile_string(b, y->type), view_unit(b));
}

int profile_merge_with(struct profile *into, const struct profile *from,
		       const struct merge_options *options, struct error *err)
{
	struct merger m with_cleanup(merger_free) = {
		.into = into,
		.from = from,
		.options = options,
	};
	int ret = profile_check_units(into, from, err) ?: merge_meta(&m) ?: copy_samples(&m);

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

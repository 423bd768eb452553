#include "store/directory/amounts.h"

typedef VEC(bool) flag_vec;

/* One flag for each of the profile's sets of labels. */
static int match_label_sets(const struct profile *profile, const label_vec *wanted,
			    flag_vec *matches)
{
	label_vec labels auto_vec = { 0 };

	if (vec_resize(matches, strtab_count(&profile->label_sets)))
		return -ENOMEM;
	for (uint32_t set = 0; set < matches->len; set++) {
		if (wanted && wanted->len && labels_load(&labels, profile, set))
			return -ENOMEM;
		matches->items[set] = !wanted || labels_match(&labels, wanted->items, wanted->len);
	}
	return 0;
}

static bool location_matches(const struct profile *profile, const struct profile_location *location,
			     const struct series_code *code)
{
	uint32_t path = location->mapping ? profile->mappings.items[location->mapping - 1].path : 0;
	const char *module = profile_string(profile, path);
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);

	for (size_t i = 0; i < count; i++) {
		uint32_t name = profile->functions.items[lines[i].function - 1].name;

		if (series_code_matches(code, profile_string(profile, name), module))
			return true;
	}
	return !count && series_code_matches(code, FRAME_NAME_UNKNOWN, module);
}

/* One flag for each location, by its number. */
static int match_locations(const struct profile *profile, const struct series_code *code,
			   flag_vec *matches)
{
	if (vec_resize(matches, profile->locations.len + 1))
		return -ENOMEM;
	for (size_t id = 1; id < matches->len; id++)
		matches->items[id] =
			location_matches(profile, &profile->locations.items[id - 1], code);
	return 0;
}

static bool stack_matches(const struct profile *profile, uint32_t id, const flag_vec *locations)
{
	size_t depth;
	const uint32_t *stack = profile_stack(profile, id, &depth);

	for (size_t i = 0; i < depth; i++)
		if (locations->items[stack[i]])
			return true;
	return false;
}

static void drop_zeros(amount_vec *amounts)
{
	size_t kept = 0;

	vec_for_each(amount, amounts)
		if (amount->value.count || amount->value.weight)
			amounts->items[kept++] = *amount;
	amounts->len = kept;
}

int amounts_of_samples(amount_vec *amounts, const struct profile *profile,
		       const struct amount_filter *filter, uint64_t start_ns)
{
	const bool by_code = series_code_is_set(&filter->code);
	const uint32_t sources = profile_source_count(profile);
	flag_vec sets auto_vec = { 0 };
	flag_vec locations auto_vec = { 0 };

	amounts->len = 0;
	if (match_label_sets(profile, filter->labels, &sets) ||
	    (by_code && match_locations(profile, &filter->code, &locations)) ||
	    vec_resize(amounts, sets.len * sources))
		return -ENOMEM;
	vec_for_each(sample, &profile->samples) {
		struct amount *sum = &amounts->items[sample->labels * sources + sample->source];

		if (!sets.items[sample->labels] ||
		    (by_code && !stack_matches(profile, sample->stack, &locations)))
			continue;
		*sum = (struct amount){ start_ns, sample->labels, sample->source, sum->value };
		sum->value.count += (uint64_t)sample->count;
		sum->value.weight += (uint64_t)sample->weight;
	}
	drop_zeros(amounts);
	return 0;
}

int amounts_of_events(amount_vec *amounts, const struct profile *profile,
		      const struct amount_filter *filter)
{
	flag_vec sets auto_vec = { 0 };

	amounts->len = 0;
	if (match_label_sets(profile, filter->labels, &sets))
		return -ENOMEM;
	vec_for_each(event, &profile->timeline.events) {
		const struct profile_sample *sample = &profile->samples.items[event->sample];
		struct amount amount = { event->time_ns, sample->labels, sample->source,
					 .value = { event->count, (uint64_t)event->weight } };

		if (sets.items[sample->labels] && vec_push(amounts, amount))
			return -ENOMEM;
	}
	drop_zeros(amounts);
	return 0;
}

#include "profile/profile.h"

#define ITEM_BYTES 64 /* on average, with its place in an index */

struct profile *profile_new(void)
{
	return calloc(1, sizeof(struct profile));
}

static void index_free(struct profile_index *index)
{
	vec_free(&index->firsts);
	id_index_free(&index->others);
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	strtab_free(&profile->strings);
	vec_free(&profile->mappings);
	vec_free(&profile->functions);
	vec_free(&profile->locations);
	vec_free(&profile->samples);
	timeline_drop(&profile->timeline);
	strtab_free(&profile->line_lists);
	strtab_free(&profile->stacks);
	strtab_free(&profile->label_sets);
	index_free(&profile->mapping_index);
	index_free(&profile->function_index);
	index_free(&profile->location_index);
	index_free(&profile->sample_index);
	free(profile);
}

size_t profile_size_bytes(const struct profile *profile)
{
	const struct strtab *const tables[] = { &profile->strings, &profile->line_lists,
						&profile->stacks, &profile->label_sets };
	size_t bytes = 0, items = profile->mappings.len + profile->functions.len +
				  profile->locations.len + profile->samples.len;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		bytes += tables[i]->arena.total_bytes;
		items += tables[i]->entries.len;
	}
	return bytes + items * ITEM_BYTES;
}

/* What an index is searched for: an item of one of the profile's tables. */
struct wanted {
	const struct profile *profile;
	const void *item;
};

static bool is_mapping(const void *ctx, uint32_t id)
{
	const struct wanted *wanted = ctx;
	const struct profile_mapping *a = wanted->item,
				     *b = &wanted->profile->mappings.items[id - 1];

	return a->path == b->path && a->build_id == b->build_id && a->object_id == b->object_id;
}

static bool is_function(const void *ctx, uint32_t id)
{
	const struct wanted *wanted = ctx;

	return !memcmp(wanted->item, &wanted->profile->functions.items[id - 1],
		       sizeof(struct profile_function));
}

static bool is_location(const void *ctx, uint32_t id)
{
	const struct wanted *wanted = ctx;

	return !memcmp(wanted->item, &wanted->profile->locations.items[id - 1],
		       sizeof(struct profile_location));
}

static bool is_sample(const void *ctx, uint32_t id)
{
	const struct wanted *wanted = ctx;
	const struct profile_sample *a = wanted->item, *b = &wanted->profile->samples.items[id - 1];

	return a->stack == b->stack && a->labels == b->labels && a->source == b->source;
}

/* How an index finds an item: by its main part, and else by a hash of `key`. */
struct search {
	bool (*is_item)(const void *wanted, uint32_t id);
	uint32_t main_part;
	const void *key;
	size_t key_bytes;
};

/* The number of the wanted item, which becomes `new_id` if there is none. 0 if out of memory. */
static inline __attribute__((always_inline)) uint32_t
number_of(struct profile_index *index, struct search search, struct wanted wanted, uint32_t new_id)
{
	struct id_slot *slot;
	uint32_t *first, hash;

	if (search.main_part >= index->firsts.len &&
	    vec_resize(&index->firsts, (size_t)search.main_part + 1))
		return 0;
	first = &index->firsts.items[search.main_part];
	if (!*first)
		return *first = new_id;
	if (search.is_item(&wanted, *first))
		return *first;
	if (id_index_reserve(&index->others))
		return 0;
	hash = (uint32_t)hash_bytes(search.key, search.key_bytes);
	slot = id_index_find(&index->others, hash, search.is_item, &wanted);
	if (!slot->id)
		id_index_fill(&index->others, slot, hash, new_id);
	return slot->id;
}

/* Finds the item of a table that `is_item` accepts, or else appends `*value`. */
#define intern(profile, table, index, is_item, value, main_part, key, result)                      \
	({                                                                                         \
		uint32_t id_ = 0;                                                                  \
		if ((profile)->table.len < INT32_MAX && !vec_reserve(&(profile)->table, 1))        \
			id_ = number_of(&(profile)->index,                                         \
					(struct search){ is_item, (value)->main_part, key,         \
							 sizeof(*(key)) },                         \
					(struct wanted){ profile, value },                         \
					(uint32_t)(profile)->table.len + 1);                       \
		if (id_ > (profile)->table.len)                                                    \
			(profile)->table.items[(profile)->table.len++] = *(value);                 \
		if (id_)                                                                           \
			*(result) = id_;                                                           \
		id_ ? 0 : -ENOMEM;                                                                 \
	})

int profile_add_source(struct profile *profile, const struct profile_source *source,
		       uint32_t *index)
{
	for (*index = 0; *index < PROFILE_SOURCES_MAX; ++*index) {
		struct profile_source *kept = &profile->meta.sources[*index];

		if (!kept->type)
			*kept = *source;
		if (kept->type == source->type)
			return 0;
	}
	return -E2BIG;
}

int profile_add_string(struct profile *profile, const char *text, uint32_t *id)
{
	return strtab_intern_str(&profile->strings, text, id);
}

int profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping,
			uint32_t *id)
{
	struct profile_mapping copy = *mapping, *kept;
	const uint64_t key[] = { copy.path, copy.build_id, copy.object_id };

	if (intern(profile, mappings, mapping_index, is_mapping, &copy, path, &key, id))
		return -ENOMEM;
	kept = &profile->mappings.items[*id - 1];
	kept->segments = kept->segments ?: copy.segments;
	kept->distribution = kept->distribution ?: copy.distribution;
	kept->debug_package = kept->debug_package ?: copy.debug_package;
	return 0;
}

int profile_add_function(struct profile *profile, const char *name, const char *system_name,
			 const char *file, uint32_t *id)
{
	return profile_add_function_at(profile, name, system_name, file, 0, id);
}

int profile_add_function_at(struct profile *profile, const char *name, const char *system_name,
			    const char *file, uint32_t start_line, uint32_t *id)
{
	struct profile_function function = { .start_line = start_line };

	if (profile_add_string(profile, name, &function.name) ||
	    profile_add_string(profile, system_name, &function.system_name) ||
	    profile_add_string(profile, file, &function.file))
		return -ENOMEM;
	if (function.system_name == function.name)
		function.system_name = 0;
	return intern(profile, functions, function_index, is_function, &function, name, &function,
		      id);
}

int profile_add_lines(struct profile *profile, const struct profile_line *lines, size_t count,
		      uint32_t *id)
{
	return strtab_intern(&profile->line_lists, lines, count * sizeof(*lines), id);
}

int profile_add_location(struct profile *profile, const struct profile_location *location,
			 uint32_t *id)
{
	struct profile_location copy = *location;

	return intern(profile, locations, location_index, is_location, &copy, lines, &copy, id);
}

int profile_append_location(struct profile *profile, const struct profile_location *location,
			    uint32_t *id)
{
	if (profile->locations.len >= INT32_MAX || vec_push(&profile->locations, *location))
		return -ENOMEM;
	*id = (uint32_t)profile->locations.len;
	return 0;
}

int profile_add_stack(struct profile *profile, const uint32_t *locations, size_t count,
		      uint32_t *id)
{
	return strtab_intern(&profile->stacks, locations, count * sizeof(*locations), id);
}

/* pprof lets a key repeat. Its first value is the one shown, so their order must outlast a copy. */
static int compare_labels(const void *left, const void *right, void *profile)
{
	const struct profile_label *a = left, *b = right;

	if (a->key != b->key || a->value == b->value)
		return COMPARE(a->key, b->key);
	return strcmp(profile_string(profile, a->value), profile_string(profile, b->value));
}

int profile_add_labels(struct profile *profile, struct profile_label *labels, size_t count,
		       uint32_t *id)
{
	if (count > 1)
		qsort_r(labels, count, sizeof(*labels), compare_labels, profile);
	return strtab_intern(&profile->label_sets, labels, count * sizeof(*labels), id);
}

static bool total_has_room(int64_t total, int64_t more)
{
	return more >= 0 && more <= PROFILE_MAX_TOTAL - total;
}

int profile_add_sample(struct profile *profile, const struct profile_sample *sample)
{
	struct profile_sample more = *sample,
			      empty = { more.stack, more.labels, 0, 0, more.source };
	const uint32_t key[] = { more.stack, more.labels, more.source };
	uint32_t id;

	if (!total_has_room(profile->total_count, more.count) ||
	    !total_has_room(profile->total_weight, more.weight))
		return -EOVERFLOW;
	if (intern(profile, samples, sample_index, is_sample, &empty, stack, &key, &id))
		return -ENOMEM;
	profile->samples.items[id - 1].count += more.count;
	profile->samples.items[id - 1].weight += more.weight;
	profile->latest_sample = id - 1;
	profile->total_count += more.count;
	profile->total_weight += more.weight;
	return 0;
}

void profile_name_location(struct profile *profile, uint32_t location, uint32_t lines,
			   enum cause cause)
{
	profile->locations.items[location - 1].lines = lines;
	profile->locations.items[location - 1].cause = cause;
}

const char *profile_string(const struct profile *profile, uint32_t id)
{
	return strtab_str(&profile->strings, id);
}

static const void *array_of(const struct strtab *table, uint32_t id, size_t item_size,
			    size_t *count)
{
	*count = strtab_size(table, id) / item_size;
	return id ? strtab_str(table, id) : NULL;
}

const struct profile_line *profile_lines(const struct profile *profile, uint32_t id, size_t *count)
{
	return array_of(&profile->line_lists, id, sizeof(struct profile_line), count);
}

const uint32_t *profile_stack(const struct profile *profile, uint32_t id, size_t *count)
{
	return array_of(&profile->stacks, id, sizeof(uint32_t), count);
}

const struct profile_label *profile_labels(const struct profile *profile, uint32_t id,
					   size_t *count)
{
	return array_of(&profile->label_sets, id, sizeof(struct profile_label), count);
}

const char *profile_label(const struct profile *profile, uint32_t labels, const char *key)
{
	size_t count;
	const struct profile_label *set = profile_labels(profile, labels, &count);

	for (size_t i = 0; i < count; i++) {
		if (!strcmp(profile_string(profile, set[i].key), key))
			return profile_string(profile, set[i].value);
	}
	return NULL;
}

const char *profile_run_label(const struct profile *profile, const char *key)
{
	uint32_t value = 0;

	if (!strcmp(key, LABEL_HOST))
		value = profile->meta.host;
	else if (!strcmp(key, LABEL_TYPE) && !profile_is_bare(profile))
		value = profile_main_source(profile)->type;
	return value ? profile_string(profile, value) : NULL;
}

const char *profile_location_name(const struct profile *profile,
				  const struct profile_location *location)
{
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);

	if (!count)
		return "";
	return profile_string(profile,
			      profile->functions.items[lines[count - 1].function - 1].name);
}

bool profile_has_weights(const struct profile *profile)
{
	uint32_t type = profile_main_source(profile)->type;

	return type && strcmp(profile_string(profile, type), TYPE_SAMPLES) != 0;
}

bool profile_is_bare(const struct profile *profile)
{
	return profile_main_source(profile)->type && !profile_has_weights(profile) &&
	       !profile->mappings.len && !profile->label_sets.entries.len &&
	       !profile->meta.start_ns && !profile->meta.has_health;
}

uint32_t profile_source_count(const struct profile *profile)
{
	uint32_t count = 1;

	while (count < PROFILE_SOURCES_MAX && profile->meta.sources[count].type)
		count++;
	return count;
}

const char *profile_shown_unit(const struct profile *profile, const struct profile_source *source)
{
	const char *unit = profile_string(profile, source->unit);

	if (source->measure == MEASURE_COUNT)
		return TYPE_SAMPLES;
	if (source->measure == MEASURE_WEIGHT_US)
		return "microseconds";
	/* "1,200 page_faults" says more than "1,200 count". */
	return *unit && strcmp(unit, UNIT_COUNT) != 0 ? unit
						      : profile_string(profile, source->type);
}

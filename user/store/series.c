#include "store/series.h"

#include "base/io/file.h"

#define OTHER_VALUES UINT32_MAX

struct point_key {
	uint32_t value; /* in `values`, or OTHER_VALUES */
	uint32_t step;
};

/* A value while the values are ranked. */
struct candidate {
	const char *value;
	uint32_t id;
	bool has_samples; /* the empty value has a number even if nothing was added for it */
	uint64_t weight;
};

typedef VEC(struct candidate) candidate_vec;

bool series_code_matches(const struct series_code *code, const char *name, const char *module)
{
	for (size_t i = 0; i < code->word_count; i++)
		if (strcasestr(name, code->words[i]) ||
		    strcasestr(path_base(module), code->words[i]))
			return true;
	return code->function && !strcmp(name, code->function);
}

void series_set_free(struct series_set *set)
{
	vec_for_each(series, &set->series)
		free(series->points);
	vec_free(&set->series);
	strtab_free(&set->strings);
}

struct series_sums series_sums_new(void)
{
	return (struct series_sums){ .points =
					     HASHMAP_INIT(struct point_key, struct series_point) };
}

void series_sums_free(struct series_sums *sums)
{
	strtab_free(&sums->values);
	hashmap_free(&sums->points);
}

static void add_amount(struct series_point *point, struct series_point amount)
{
	point->count += amount.count;
	point->weight += amount.weight;
}

int series_sums_add(struct series_sums *sums, const char *value, uint32_t step,
		    struct series_point amount)
{
	struct point_key key = { OTHER_VALUES, step };
	struct series_point *point;

	if (value && strtab_intern_str(&sums->values, value, &key.value))
		return -ENOMEM;
	point = hashmap_put(&sums->points, &key, NULL);
	if (!point)
		return -ENOMEM;
	add_amount(point, amount);
	return sums->points.len > SERIES_SUMS_MAX ? -E2BIG : 0;
}

static int keep_text(struct series_set *set, const char *text, const char **copy)
{
	uint32_t id;

	if (strtab_intern_str(&set->strings, text, &id))
		return -ENOMEM;
	*copy = text ? strtab_str(&set->strings, id) : NULL;
	return 0;
}

int series_set_describe(struct series_set *set, const char *type, const char *unit,
			const char *other_type)
{
	return keep_text(set, type, &set->type)
		       ?: keep_text(set, unit, &set->unit)
		       ?: keep_text(set, other_type, &set->other_type);
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(b->has_samples, a->has_samples)
		       ?: COMPARE(b->weight, a->weight)
		       ?: strcmp(a->value, b->value);
}

static int rank_values(const struct series_sums *sums, candidate_vec *ranked)
{
	if (vec_resize(ranked, strtab_count(&sums->values)))
		return -ENOMEM;
	for (uint32_t id = 0; id < ranked->len; id++)
		ranked->items[id] =
			(struct candidate){ strtab_str(&sums->values, id), id, false, 0 };
	hashmap_for_each(struct series_point, point, &sums->points) {
		const struct point_key *key = hashmap_key(&sums->points, point);

		if (key->value == OTHER_VALUES)
			continue;
		ranked->items[key->value].has_samples = true;
		ranked->items[key->value].weight += point->weight;
	}
	vec_sort(ranked, compare_candidates);
	return 0;
}

static int add_series(struct series_set *set, const char *value)
{
	struct series series = { .points = calloc(set->point_count, sizeof(*series.points)) };

	if (series.points && !keep_text(set, value, &series.value) &&
	    !vec_push(&set->series, series))
		return 0;
	free(series.points);
	return -ENOMEM;
}

int series_set_build(struct series_set *set, const struct series_sums *sums, size_t max_series)
{
	candidate_vec ranked auto_vec = { 0 };
	VEC(size_t) index_of auto_vec = { 0 }; /* by a value's number: its series */
	size_t named = 0;
	int ret = rank_values(sums, &ranked) ?: vec_resize(&index_of, ranked.len);

	for (size_t i = 0; !ret && i < ranked.len; i++) {
		index_of.items[ranked.items[i].id] = named;
		if (named < max_series && ranked.items[i].has_samples)
			ret = add_series(set, ranked.items[named++].value);
	}
	if (ret)
		return ret;
	hashmap_for_each(struct series_point, point, &sums->points) {
		const struct point_key *key = hashmap_key(&sums->points, point);
		size_t index = key->value == OTHER_VALUES ? named : index_of.items[key->value];

		if (index == set->series.len && add_series(set, NULL))
			return -ENOMEM;
		add_amount(&set->series.items[index].total, *point);
		add_amount(&set->series.items[index].points[key->step], *point);
	}
	return 0;
}

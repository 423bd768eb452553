#include "store/label_list.h"

struct pair_key {
	uint32_t key, value; /* in `strings` */
};

struct pair {
	const char *key;
	struct listed_value value;
};

void label_list_free(struct label_list *list)
{
	vec_for_each(label, &list->labels)
		vec_free(&label->values);
	vec_free(&list->labels);
	strtab_free(&list->strings);
}

struct label_sums label_sums_new(void)
{
	return (struct label_sums){ .samples = HASHMAP_INIT(struct pair_key, uint64_t) };
}

void label_sums_free(struct label_sums *sums)
{
	strtab_free(&sums->strings);
	hashmap_free(&sums->samples);
}

int label_sums_add(struct label_sums *sums, const char *key, const char *value, uint64_t samples)
{
	struct pair_key pair;
	uint64_t *sum;

	if (!*value)
		return 0;
	if (strtab_intern_str(&sums->strings, key, &pair.key) ||
	    strtab_intern_str(&sums->strings, value, &pair.value))
		return -ENOMEM;
	sum = hashmap_put(&sums->samples, &pair, NULL);
	if (!sum)
		return -ENOMEM;
	*sum += samples;
	return sums->samples.len > LABEL_SUMS_MAX ? -E2BIG : 0;
}

static int compare_pairs(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;

	return strcmp(a->key, b->key)
		       ?: COMPARE(b->value.samples, a->value.samples)
		       ?: strcmp(a->value.text, b->value.text);
}

/* Pairs must come in the list's order. */
static int add_pair(struct label_list *list, const struct pair *pair, size_t max_values)
{
	struct listed_label *label;

	if (!list->labels.len || vec_last(&list->labels)->key != pair->key) {
		list->has_more = list->labels.len == LABEL_LIST_KEYS_MAX;
		if (list->has_more)
			return 0;
		if (vec_push(&list->labels, (struct listed_label){ .key = pair->key }))
			return -ENOMEM;
	}
	label = vec_last(&list->labels);
	label->has_more = label->values.len == max_values;
	return label->has_more ? 0 : vec_push(&label->values, pair->value);
}

int label_list_build(struct label_list *list, struct label_sums *sums, size_t max_values)
{
	VEC(struct pair) pairs auto_vec = { 0 };
	int ret = 0;

	list->strings = sums->strings;
	sums->strings = (struct strtab){ 0 };
	hashmap_for_each(uint64_t, samples, &sums->samples) {
		const struct pair_key *ids = hashmap_key(&sums->samples, samples);
		struct pair pair = { strtab_str(&list->strings, ids->key),
				     { strtab_str(&list->strings, ids->value), *samples } };

		if (vec_push(&pairs, pair))
			return -ENOMEM;
	}
	vec_sort(&pairs, compare_pairs);
	for (size_t i = 0; !ret && i < pairs.len; i++)
		ret = add_pair(list, &pairs.items[i], max_values);
	return ret;
}

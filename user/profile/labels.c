#include "profile/labels.h"

int labels_load(label_vec *labels, const struct profile *profile, uint32_t set)
{
	size_t count;
	const struct profile_label *stored = profile_labels(profile, set, &count);

	if (vec_resize(labels, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		labels->items[i] = (struct label){ profile_string(profile, stored[i].key),
						   profile_string(profile, stored[i].value) };
	return 0;
}

int labels_store(const label_vec *labels, struct profile *profile, uint32_t *set)
{
	VEC(struct profile_label) stored auto_vec = { 0 };

	if (vec_resize(&stored, labels->len))
		return -ENOMEM;
	for (size_t i = 0; i < labels->len; i++) {
		if (profile_add_string(profile, labels->items[i].key, &stored.items[i].key) ||
		    profile_add_string(profile, labels->items[i].value, &stored.items[i].value))
			return -ENOMEM;
	}
	return profile_add_labels(profile, stored.items, stored.len, set);
}

const char *labels_get(const label_vec *labels, const char *key)
{
	vec_for_each(label, labels) {
		if (!strcmp(label->key, key))
			return label->value;
	}
	return NULL;
}

int labels_set(label_vec *labels, const char *key, const char *value)
{
	labels_remove(labels, key);
	return vec_push(labels, (struct label){ key, value });
}

void labels_remove(label_vec *labels, const char *key)
{
	size_t kept = 0;

	vec_for_each(label, labels) {
		if (strcmp(label->key, key) != 0)
			labels->items[kept++] = *label;
	}
	labels->len = kept;
}

static bool is_wanted(const char *key, const char *value, const struct label *wanted, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!strcmp(wanted[i].key, key) && !strcmp(wanted[i].value, value))
			return true;
	}
	return false;
}

bool labels_match(const label_vec *labels, const struct label *wanted, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!is_wanted(wanted[i].key, labels_get(labels, wanted[i].key) ?: "", wanted,
			       count))
			return false;
	}
	return true;
}

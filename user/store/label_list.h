/*
 * The labels that some samples have, each with its commonest values: what store_labels() gives, so
 * that a user can choose among them without knowing any name beforehand.
 *
 * A source adds what it finds to a `struct label_sums`, in any order. label_list_build() then sorts
 * and cuts, so that every source does that alike.
 */
#pragma once

#include "base/container/hashmap.h"
#include "base/container/strtab.h"

#define LABEL_LIST_KEYS_MAX 256
#define LABEL_LIST_VALUES_MAX 100000
#define LABEL_SUMS_MAX (1 << 20) /* distinct pairs of a key and a value */

struct label_list_options {
	const char *key;   /* lists this label alone; NULL for all */
	size_t max_values; /* of each label, up to LABEL_LIST_VALUES_MAX; 0 lists only the keys */
};

struct listed_value {
	const char *text; /* never empty */
	uint64_t samples;
};

struct listed_label {
	const char *key;
	VEC(struct listed_value) values; /* most samples first; equals by their text */
	bool has_more;			 /* values were left out */
};

/* Zeroed is empty. It owns all that it points to. */
struct label_list {
	VEC(struct listed_label) labels; /* by key */
	bool has_more;			 /* labels beyond LABEL_LIST_KEYS_MAX were left out */
	struct strtab strings;
};

void label_list_free(struct label_list *list);

struct label_sums {
	struct strtab strings;
	struct hashmap samples; /* by key and value */
};

struct label_sums label_sums_new(void);
void label_sums_free(struct label_sums *sums);

/* An empty value is passed over. 0, -ENOMEM, or -E2BIG past LABEL_SUMS_MAX. */
int label_sums_add(struct label_sums *sums, const char *key, const char *value, uint64_t samples);

/* Fills an empty list, and takes the sums' strings for it. 0 or -ENOMEM. */
int label_list_build(struct label_list *list, struct label_sums *sums, size_t max_values);

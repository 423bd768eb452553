/* A query's labels, as every kind of source reads them. */
#pragma once

#include "profile/labels.h"
#include "store/store.h"

#define SELECTION_LABELS_MAX 256
#define SELECTION_LABEL_BYTES_MAX 4096

struct selection {
	const struct store_query *query;
	label_vec labels; /* to match, apart from the type */
	label_vec types;  /* those with the key LABEL_TYPE */

	const char *type, *other_type; /* the one chosen so far, and one that was passed over */
	struct strtab kept_keys, strings;
};

/* The query is borrowed. Free the selection after a failure, too. */
int selection_init(struct selection *selection, const struct store_query *query, struct error *err);
void selection_free(struct selection *selection);

/*
 * Tells it of a type that has matching samples. Of those that the query allows, "cpu" is chosen, or
 * else the first by name. Afterwards `type` may have changed.
 */
int selection_offer_type(struct selection *selection, const char *type);

/* Warns if a type was passed over. */
void selection_report_types(const struct selection *selection);

/* The keys that samples keep, without repeats; NULL past the last. */
const char *selection_kept_key(const struct selection *selection, size_t index);

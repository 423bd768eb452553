/*
 * A query's labels, parsed once for every kind of source, and the choice of one profile type.
 *
 * An agent's recording has a single type, so LABEL_TYPE is matched against recordings, and the
 * other labels against samples. A source offers each type that has matching samples, and the
 * selection keeps the preferred one.
 */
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
	struct strtab kept_keys;       /* of the labels that samples keep in a sum */
	struct strtab strings;	       /* holds the keys and types above */
};

/* The query is borrowed. Free the selection after a failure, too. */
int selection_init(struct selection *selection, const struct store_query *query, struct error *err);
void selection_free(struct selection *selection);

bool selection_allows_type(const struct selection *selection, const char *type);

/*
 * Offers a type that has matching samples. Of those that the query allows, "cpu" is chosen, or else
 * the first by name. So `selection->type` may change, and what was summed so far must then go.
 */
int selection_offer_type(struct selection *selection, const char *type);

/* Warns if a type was passed over. */
void selection_report_types(const struct selection *selection);

/* The keys that samples keep, without repeats; NULL past the last. */
const char *selection_kept_key(const struct selection *selection, size_t index);

/*
 * What there is to choose from: labels, their values, and when recordings started. A choice that
 * matches nothing is most often mistyped, so the answer to it lists what there is, and the nearest
 * match. Fill an inventory from the inputs before they are filtered, then ask it to explain.
 */
#pragma once

#include "base/container/buf.h"
#include "profile/profile.h"

/* Zeroed is empty. Set the range before adding to it. */
struct inventory {
	uint64_t since_ns, until_ns; /* the range asked for, since 1970; 0 for no limit */

	struct strtab keys, labels; /* the labels as "KEY=VALUE" */
	uint64_t first_ns, last_ns; /* of all starts; 0 if there is none */
	uint64_t nearest_ns;	    /* the start that is nearest to the range */
};

void inventory_free(struct inventory *inventory);

/* These return 0 or -ENOMEM. `value` may be NULL, for a key whose values are not needed. */
int inventory_add_label(struct inventory *inventory, const char *key, const char *value);
int inventory_add_labels_of(struct inventory *inventory, const struct profile *profile);

/* Returns whether the start lies in the range. */
bool inventory_add_start(struct inventory *inventory, uint64_t start_ns);

/* If there is no such thing, these append to `text` why, and return true. A label is "KEY=VALUE".
 */
bool inventory_lacks_key(const struct inventory *inventory, const char *key, struct buf *text);
bool inventory_lacks_label(const struct inventory *inventory, const char *label, struct buf *text);

/* Appends why the range and these labels match no samples. */
void inventory_explain(const struct inventory *inventory, const char *const *labels, size_t count,
		       struct buf *text);

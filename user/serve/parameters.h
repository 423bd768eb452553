/*
 * Turns the parameters of an HTTP request into a query. Unknown parameters are ignored, and one
 * that is blank counts as absent. -EINVAL comes with a reason that the client may see.
 */
#pragma once

#include "profile/labels.h"
#include "store/store.h"

#define PARAMETERS_SINCE_DEFAULT "15m"
#define PARAMETERS_REPEATS_MAX 16

/* The values of a parameter that may be repeated. They are borrowed. */
struct repeated {
	const char *values[PARAMETERS_REPEATS_MAX];
	size_t count;
};

/* Some samples. It points into itself and into the parameters, so it is not to be copied. */
struct choice {
	struct store_query query;
	struct repeated labels, group_by;
};

/* A parameter's first value, or `otherwise`. */
const char *parameters_get(const label_vec *parameters, const char *key, const char *otherwise);

/* Appends to `list`. */
int parameters_get_all(const label_vec *parameters, const char *key, struct repeated *list,
		       struct error *err);

/* `*number` stays as it is if the parameter is absent. */
int parameters_get_number(const label_vec *parameters, const char *key, uint64_t min, uint64_t max,
			  uint64_t *number, struct error *err);

/*
 * Reads `since`, `until`, and any number of `label` and `group_by`, and leaves the query's limits
 * alone. With a `side` such as "before", `before.since` and `before.until` take the place of the
 * plain ones, and each `before.label` is added.
 */
int parameters_get_choice(const label_vec *parameters, const char *side, uint64_t now_ns,
			  struct choice *choice, struct error *err);

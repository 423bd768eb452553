/*
 * What a scraper wants done to a live profile, since scrapers lose the labels of samples. Parca
 * keeps none, so a pull can be narrowed by `label`, and `group_by` turns a label into a root frame.
 * Alloy's own service_name replaces the samples', so that is copied to `service`.
 */
#pragma once

#include "base/error.h"
#include "profile/labels.h"

#define PULL_REPEATS_MAX 16

/* It borrows from the parameters. Zeroed is empty. */
struct pull_shape {
	label_vec only;
	VEC(const char *) group_by;
	struct arena keys;
};

/* -EINVAL comes with a reason that the client may see. */
int pull_shape_parse(struct pull_shape *shape, const label_vec *parameters, struct error *err);

/* Replaces the profile with one that is only fit to be written. */
int pull_shape_apply(const struct pull_shape *shape, struct profile **profile, struct error *err);

void pull_shape_free(struct pull_shape *shape);

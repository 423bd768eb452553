/*
 * Labels as text. A profile stores a set of labels as numbers that mean nothing in another profile.
 * So to match or change one, load it as text, work on that, and store it again.
 */
#pragma once

#include "profile/profile.h"

/* Labels that the agent adds to the recorder's. docs/fleet.md tells what they hold. */
#define LABEL_SERVICE "service_name"
#define LABEL_CONTAINER "container"
#define LABEL_CONTAINER_ID "container_id"
#define LABEL_POD "pod"
#define LABEL_POD_UID "pod_uid"
#define LABEL_NAMESPACE "namespace"
#define LABEL_WORKLOAD "workload"

/* Both are borrowed. */
struct label {
	const char *key, *value;
};

typedef VEC(struct label) label_vec;

/* Replaces the contents of `labels` with one of the profile's sets. 0 or -ENOMEM. */
int labels_load(label_vec *labels, const struct profile *profile, uint32_t set);

/* The other way. */
int labels_store(const label_vec *labels, struct profile *profile, uint32_t *set);

/* The value, or NULL. */
const char *labels_get(const label_vec *labels, const char *key);

/* Adds or replaces one. 0 or -ENOMEM. */
int labels_set(label_vec *labels, const char *key, const char *value);
void labels_remove(label_vec *labels, const char *key);

/*
 * Whether each key of `wanted` has one of the values that `wanted` gives for it. A missing label
 * counts as empty.
 */
bool labels_match(const label_vec *labels, const struct label *wanted, size_t count);

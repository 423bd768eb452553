/*
 * Gives each sample its labels in one profile: its process, thread, state, thinning and cgroup.
 * Making a set of labels interns several strings, so each set is remembered by the fields of the
 * sample that it was made from. Set the public fields, then call sample_labels_init().
 */
#pragma once

#include "proc/cgroup.h"
#include "profile/profile.h"
#include "wire/records.h"

struct sample_labels {
	struct profile *profile;      /* borrowed, as is the next */
	struct cgroup_names *cgroups; /* NULL for no such label */
	bool has_task;		      /* the thread's name, the PID and the TID are wanted */
	bool has_state;

	struct hashmap known; /* private */
};

void sample_labels_init(struct sample_labels *labeller);
void sample_labels_free(struct sample_labels *labeller);

/*
 * The ID of the sample's set of labels in the profile. `thread_name` takes the place of the
 * kernel's, unless it is NULL. 0 or -ENOMEM.
 */
int sample_labels_find(struct sample_labels *labeller, const struct sample_record *sample,
		       const char *thread_name, enum thread_state state, uint32_t *id);

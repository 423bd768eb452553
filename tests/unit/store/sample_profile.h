/* Recordings for the tests of the store and the agent. */
#pragma once

#include "profile/labels.h"

/* A CPU recording with no samples yet. */
struct profile *sample_profile_new(uint64_t start_ns);

/* Adds one sample whose stack is one function. `labels` is keys and values in turn, then NULL. */
void sample_profile_add(struct profile *profile, const char *function, enum frame_kind kind,
			const char *const *labels);

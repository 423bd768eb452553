/*
 * A tally counts walked samples in a profile that is still being filled.
 *
 * For each sample it lays the frames out as one stack: kernel frames, then user frames, with those
 * that a runtime has named in place of its native ones, and marks for what is missing. The locator
 * makes each frame a location. When the tally is taken, its profile and its locator go to
 * resolver_run() together, which finishes the names. One thread uses a tally at a time.
 */
#pragma once

#include "recorder/count/kernel_stack.h"
#include "recorder/count/sample_labels.h"
#include "recorder/walk.h"

/* All borrowed. */
struct tally_context {
	struct kernel_symbols *kernel;
	struct cgroup_names *cgroups; /* NULL for no such label */
	bool task_labels, state_label;
	uint32_t main_pid; /* whose program is the profile's main mapping; may be 0 */
	uint32_t profile_sources[SOURCE_COUNT]; /* which of the profile's counts each source */
};

struct tally {
	struct profile *profile; /* the taker may move it out */
	struct locator locator;

	/* Private. */
	const struct tally_context *context;
	struct kernel_stack kernel;
	struct sample_labels labels;
	u32_vec stack; /* the locations of the sample that is being added */
};

/* NULL if out of memory. */
struct tally *tally_new(const struct tally_context *context);
void tally_free(struct tally *tally);
DEFINE_CLEANUP(struct tally *, tally_free);

/* Adds `count` samples and `weight` to the walk's stack. Health is the caller's to count. */
int tally_add(struct tally *tally, const struct walk *walk, enum thread_state state, int64_t count,
	      int64_t weight);

/* How many of its files no process maps any more, where `tallies` in all may hold each. */
size_t tally_count_orphans(const struct tally *tally, unsigned int tallies);

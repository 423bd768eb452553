/*
 * Keeps a store's summaries (summary.h) in step with its recordings: it makes those that are
 * missing, and removes those that fit no block any more.
 *
 * The blocks of the first and the last recording get none, since retention and the agent are still
 * changing them. Nor does a block whose recordings differ in host or types, or have a damaged one
 * among them. Blocks of 5 minutes get them only near the store's two ends, where most ranges end
 * and no hour stands in for them. The work is done in slices, so that the agent's loop goes on.
 */
#pragma once

#include "store/directory/summary.h"

#define SUMMARY_STACKS_MAX 200000 /* a block with more has only totals */

/* Zeroed is ready. One thread owns it. */
struct summariser {
	uint64_t size_bytes; /* of the summaries on disk */

	/* Private. */
	bool is_idle;		    /* nothing is missing, as long as the next three hold */
	uint64_t first_ns, last_ns; /* the smallest blocks of the first and the last recording */
	uint64_t listed_ns;	    /* when the recordings were last listed */
	struct strtab tried;	    /* names of totals that were begun, and are not to be again */

	/* The block that is being summarised. */
	store_entry_vec entries;
	enum block_level level;
	size_t added;			     /* how many of the entries are in `sums` */
	struct profile *sums[SUMMARY_KINDS]; /* NULL for stacks that were too many */
};

void summariser_free(struct summariser *summariser);

/*
 * Works for about `slice_ns`, and returns whether there is more to do. `entries` are all the
 * store's recordings, in the order of writing, and `listed_ns` changes whenever they are read anew
 * from the disk. A failure leaves that block without summaries.
 */
bool summariser_work(struct summariser *summariser, int store_fd, const store_entry_vec *entries,
		     uint64_t listed_ns, uint64_t slice_ns);

/*
 * A store directory as its agent holds it: the lock, the list of recordings, and retention.
 *
 * After directory_open(), the agent calls directory_add() and directory_trim() for each interval,
 * and directory_tend() and directory_summarise() in between. Those four belong to one thread; any
 * thread may call the rest.
 * Queries need none of this and take no lock, since a recording appears whole or not at all.
 *
 * Someone may empty or remove the directory meanwhile. It is then made again, and the loss is
 * logged, as is each recording that a full disk evicts.
 */
#pragma once

#include "base/elapsed.h"
#include "profile/profile.h"
#include "store/directory/layout.h"

struct retention {
	uint64_t max_bytes;
	uint64_t max_age_ns;			   /* by the store's own clock: see ages.h */
	struct clock_reading (*read_clocks)(void); /* NULL for the real ones */
};

struct directory_stats {
	uint64_t recordings, size_bytes;
	uint64_t evicted; /* recordings removed early because the disk was full */
};

struct directory;

/* Makes the directory if it is missing. -EBUSY if another agent holds it. */
int directory_open(const char *path, const struct retention *retention,
		   struct directory **directory, struct error *err);
void directory_close(struct directory *directory);
DEFINE_CLEANUP(struct directory *, directory_close);

/* For layout_load() and bookmarks. It stays valid when the directory is made again. */
int directory_fd(const struct directory *directory);

/*
 * Saves a recording that has just ended, so that it survives a power cut. On a full disk it evicts
 * as many of the oldest recordings as this one needs room for, and tries once more.
 */
int directory_add(struct directory *directory, const struct profile *profile, struct error *err);

/*
 * Removes the recordings that are too old, then the oldest until the rest fit; the newest always
 * fits. If that is most of the store, it logs a warning first. A recording may outstay its age by
 * one part in 2,000, so that a large store is not searched after each interval.
 */
void directory_trim(struct directory *directory);

/* Makes the directory again if it was emptied or removed. It is cheap enough for every second. */
int directory_tend(struct directory *directory, struct error *err);

/* Works on summaries (summariser.h) for about `slice_ns`. Returns whether there is more to do. */
bool directory_summarise(struct directory *directory, uint64_t slice_ns);

/* How many recordings have a number above `number`, and the first of them if there are any. */
size_t directory_after(struct directory *directory, uint64_t number, struct store_entry *first);

/* The highest number that a recording has been given. */
uint64_t directory_last_number(struct directory *directory);

/* The date and the age of the first recording. False if the store is empty. */
bool directory_get_witness(struct directory *directory, struct time_witness *witness);

struct directory_stats directory_get_stats(struct directory *directory);

/*
 * How old a store's recordings are, whatever the wall clock has done since they were written.
 *
 * A recording is dated by the wall clock, so an age taken from its date would let one jump of that
 * clock expire a whole store. Instead the store has a clock of its own, which advances only by time
 * that has surely passed (base/elapsed.h). A list of offsets tells how far that clock was from the
 * wall clock while each run of recordings was written; a new run starts after a jump or a reboot.
 *
 * The agent calls ages_load() once, ages_advance() before each use, ages_add() for each recording
 * and ages_save() after a change.
 */
#pragma once

#include "base/elapsed.h"
#include "store/directory/layout.h"

/* With more runs than this, the two neighbours with the closest offsets become one. */
#define AGES_RUNS_MAX 64

struct ages_run {
	uint64_t first_number; /* it lasts until the next run's */
	int64_t offset_ns; /* added to a recording's date, gives its start by the store's clock */
};

/* The file LAYOUT_AGES holds this struct as it is, so its layout is part of the store's format. */
struct ages {
	uint64_t now_ns;	       /* the store's clock */
	struct clock_reading advanced; /* when `now_ns` was last advanced */
	uint64_t run_count;
	struct ages_run runs[AGES_RUNS_MAX]; /* by number; earlier recordings have an offset of 0 */
	uint64_t checksum;		     /* XXH3 of all of the above */
};

/* If the file is missing or damaged, the store's clock starts at `first_ns`. */
void ages_load(struct ages *ages, int store_fd, uint64_t first_ns, struct clock_reading now);

/* Rewrites the file in place, which needs no room on a full disk. 0 or -errno. */
int ages_save(const struct ages *ages, int store_fd);

void ages_advance(struct ages *ages, struct clock_reading now);

/* Notes a recording that has just ended, and has a higher number than those that are stored. */
void ages_add(struct ages *ages, const struct store_entry *entry, uint64_t duration_ns);

/* Drops the runs that ended before the recording `first_number`. */
void ages_forget_before(struct ages *ages, uint64_t first_number);

/* The time since a recording's start. */
uint64_t ages_get_ns(const struct ages *ages, const struct store_entry *entry);

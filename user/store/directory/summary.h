/*
 * Summaries let a query read a finished block of a store from one file, and not from each of its
 * recordings. A block is the recordings that start in the same 5 minutes, hour or 6 hours of UTC,
 * so each lies within one of the next level. It has up to two summaries, in a recording's format:
 *
 *	summaries/2026-03-01T0300-DIGEST.totals   No stacks. The timeline has an event for each
 *	                                          recording, set of labels and source.
 *	summaries/2026-03-01T0300-DIGEST.stacks   The sum of the recordings, without the addresses
 *	                                          of named user frames.
 *
 * The digest is of the level, and the recordings' numbers and starts. So a summary is found only
 * while its block has just the recordings that it was made from, and queries never depend on there
 * being one. summariser.h makes them.
 */
#pragma once

#include "profile/profile.h"
#include "store/directory/layout.h"

#define SUMMARY_FOLDER "summaries"
#define SUMMARY_RECORDINGS_MIN 8 /* a smaller block has no summaries */

enum summary_kind {
	SUMMARY_TOTALS,
	SUMMARY_STACKS,
	SUMMARY_KINDS
};

enum block_level {
	BLOCK_5_MINUTES,
	BLOCK_HOUR,
	BLOCK_6_HOURS,
	BLOCK_LEVELS
};

/* The entries are borrowed, and sorted by their starts. */
struct block {
	const struct store_entry *entries;
	size_t count;
	enum block_level level;
};

uint64_t block_length_ns(enum block_level level);

/* When the block of that level starts that a moment lies in. */
uint64_t block_start_ns(uint64_t time_ns, enum block_level level);

/* Sorts by start, as block_first() needs. */
void blocks_sort(store_entry_vec *entries);

/* The first block among `count` entries, of which there is at least one. */
struct block block_first(const struct store_entry *entries, size_t count, enum block_level level);

struct summary_name {
	char text[48]; /* within SUMMARY_FOLDER */
};

struct summary_name summary_name(struct block block, enum summary_kind kind);

/* Whether a file of this name is some block's summary. Others are never removed. */
bool summary_is_name(const char *name);

/* NULL if there is none, or it cannot be read. The caller owns it. */
struct profile *summary_load(int store_fd, struct block block, enum summary_kind kind);

/*
 * Clears the addresses of named frames, so that a merge adds up all instructions of a line. Kernel
 * frames keep theirs, since a debug kernel may yet give them lines. Afterwards the profile can be
 * read, but not added to.
 */
void summary_drop_addresses(struct profile *profile);

/*
 * A store directory, held by the one agent that writes to it. Readers take no lock: a recording
 * appears whole or not at all. Any thread may call anything, but only one may add and trim.
 */
#pragma once

#include "profile/profile.h"
#include "store/layout.h"

struct retention {
	uint64_t max_bytes, max_age_ns;
};

struct directory_stats {
	uint64_t recordings, size_bytes;
	uint64_t evicted; /* removed before their time, because the disk was full */
};

struct directory;

/* Makes it if it is missing. -EBUSY if another agent has it. */
int directory_open(const char *path, const struct retention *retention,
		   struct directory **directory, struct error *err);
void directory_close(struct directory *directory);
DEFINE_CLEANUP(struct directory *, directory_close);

/* For layout_load() and bookmarks. */
int directory_fd(const struct directory *directory);

/*
 * Saves a recording so that it survives a power cut. On a full disk it gives up as many of the
 * oldest recordings as this one needs room for, and tries once more.
 */
int directory_add(struct directory *directory, const struct profile *profile, struct error *err);

/* Removes what is too old, then the oldest until the rest fits. The newest always fits. */
void directory_trim(struct directory *directory, uint64_t now_ns);

/* How many recordings have a number above `number`, and the first of them if there are any. */
size_t directory_after(struct directory *directory, uint64_t number, struct store_entry *first);

/* The highest number that has been given. */
uint64_t directory_last_number(struct directory *directory);

struct directory_stats directory_get_stats(struct directory *directory);

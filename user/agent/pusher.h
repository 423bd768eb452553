/*
 * Sends a store's recordings to one target, in order, on a thread of its own. The store is the
 * queue, and a bookmark in it tells how far the target has got.
 */
#pragma once

#include "store/directory.h"

/* Why a recording will never reach a target. */
enum push_drop {
	DROP_EXPIRED, /* retention removed it first */
	DROP_DAMAGED,
	DROP_REFUSED, /* in whole or in part */
	DROP_COUNT,
};

struct pusher_stats {
	const char *target; /* holds no secret */
	uint64_t pushed, sent_bytes, failures;
	uint64_t dropped[DROP_COUNT];
	uint64_t backlog, lag_ns; /* recordings to send, and the time since the first began */
};

struct pusher;

/* Checks the URL and its secrets, without using the network. -EINVAL if they are bad. */
int pusher_new(const char *url, struct pusher **pusher, struct error *err);
const char *pusher_target(const struct pusher *pusher);

/* Whether both write to one place, through any of their servers. */
bool pusher_overlaps(const struct pusher *a, const struct pusher *b);

/* The directory must outlive the pusher. */
int pusher_start(struct pusher *pusher, struct directory *directory, struct error *err);

/* The store has a new recording. */
void pusher_notify(struct pusher *pusher);

/* Has it try at once to send what is left, and end. */
void pusher_finish(struct pusher *pusher);

/* Waits for that end until `deadline_ns` on the monotonic clock, and then breaks off. */
void pusher_free(struct pusher *pusher, uint64_t deadline_ns);

struct pusher_stats pusher_get_stats(struct pusher *pusher);

/* The wait after `failures` failures in a row: it doubles up to a limit, less up to half. */
uint64_t pusher_backoff_ns(unsigned int failures, uint64_t random);

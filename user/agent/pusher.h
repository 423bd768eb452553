/*
 * Sends a store's recordings to one target, in order, on a thread of its own.
 *
 * The store is the queue: a bookmark in it (store/directory/bookmark.h) tells how far the target
 * has got. So a backlog takes no memory and survives a restart, and a dead target holds up nothing
 * else. After a failure the pusher waits and tries again. A recording that can never arrive is
 * dropped and counted.
 *
 * pusher_new() checks the URL, pusher_start() starts the thread, and pusher_notify() wakes it for
 * each new recording. To end, call pusher_finish() on every pusher, and then pusher_free() on each.
 */
#pragma once

#include "store/directory/directory.h"

/* Why a recording will never reach a target. */
enum push_drop {
	DROP_EXPIRED, /* retention removed it first */
	DROP_DAMAGED,
	DROP_REFUSED, /* in whole or in part */
	DROP_COUNT,
};

struct pusher_stats {
	const char *target;	     /* holds no secret */
	uint64_t pushed, sent_bytes; /* recordings and bytes that the target has taken */
	uint64_t failures;	     /* attempts that will be repeated */
	uint64_t dropped[DROP_COUNT];
	uint64_t refused_samples; /* in the requests that were refused for good */
	uint64_t backlog, lag_ns; /* recordings to send, and the time since the first began */
};

struct pusher;

/* Checks the URL and its secrets, without using the network. -EINVAL if they are bad. */
int pusher_new(const char *url, struct pusher **pusher, struct error *err);
const char *pusher_target(const struct pusher *pusher);

/* Whether the two targets have a server, a path and a tenant in common. */
bool pusher_overlaps(const struct pusher *a, const struct pusher *b);

/* The directory must outlive the pusher. */
int pusher_start(struct pusher *pusher, struct directory *directory, struct error *err);

/*
 * The store has a new recording. `*latest` is that recording, or NULL. The pusher takes it over if
 * that spares it reading the file.
 */
void pusher_notify(struct pusher *pusher, struct profile **latest);

/* Tells the thread to try once more to send what is left, without waiting, and then to end. */
void pusher_finish(struct pusher *pusher);

/* Waits for the thread until `deadline_ns`, by monotonic_ns(), and then cancels its request. */
void pusher_free(struct pusher *pusher, uint64_t deadline_ns);

struct pusher_stats pusher_get_stats(struct pusher *pusher);

/* The wait after `failures` failures in a row: doubling to a limit, less a random part. */
uint64_t pusher_backoff_ns(unsigned int failures, uint64_t random);

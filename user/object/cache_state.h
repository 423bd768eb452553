/*
 * What a build-ID cache remembers between commands: its limit of size, and a time that it believes.
 *
 * Builds are pruned by the time of their last use, so one command under a wrong clock could remove
 * them all. The cache therefore believes the wall clock only as far as time has surely passed since
 * its last change (base/elapsed.h). It accepts a larger difference, as after a reboot, once the
 * wall clock has gone on from there for a day.
 *
 * The writer, who holds the cache's lock, loads the state, advances it and saves it.
 */
#pragma once

#include "base/elapsed.h"

struct cache_state {
	uint64_t max_bytes;	       /* 0 if no limit was ever given */
	uint64_t believed_ns;	       /* since 1970 */
	struct clock_reading advanced; /* when `believed_ns` was last advanced */
	uint64_t doubted_ns; /* the wall clock when it first disagreed; 0 while it agrees */
};

/* A cache without a state has last seen the time when a build was added to it or removed. */
struct cache_state cache_state_load(int builds_fd, struct clock_reading now);

void cache_state_advance(struct cache_state *state, struct clock_reading now);

/* 0 or -errno. */
int cache_state_save(const struct cache_state *state, int builds_fd);

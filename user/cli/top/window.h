/*
 * The recent past that `kprof top` shows. Samples cannot be taken out of a profile, so the window
 * keeps one profile for each interval and drops the oldest. A snapshot is their sum, by function.
 */
#pragma once

#include "profile/functions.h"

/* Zeroed, with `length_ns` set, is empty. */
struct top_window {
	uint64_t length_ns;
	VEC(struct profile *) parts; /* oldest first */
};

/* Takes the profile, also on failure, and drops those that have grown too old. */
int top_window_add(struct top_window *window, struct profile *profile);

/* Leaves it empty and usable. */
void top_window_clear(struct top_window *window);

/* The window at one moment. */
struct top_snapshot {
	struct profile *profile;
	struct view *view;
	struct functions functions;
};

/* Replaces `snapshot`, which starts zeroed. It is untouched on failure. */
int top_snapshot_take(struct top_snapshot *snapshot, const struct top_window *window,
		      const struct view_options *options, struct error *err);

/* Shows the snapshot's profile under other options. After a failure it can only be freed. */
int top_snapshot_view(struct top_snapshot *snapshot, const struct view_options *options,
		      struct error *err);
void top_snapshot_free(struct top_snapshot *snapshot);

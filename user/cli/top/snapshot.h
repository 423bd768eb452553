/* The recent past at one moment, by function: what `kprof top` shows. */
#pragma once

#include "cli/recent.h"
#include "profile/view/functions.h"

struct top_snapshot {
	struct profile *profile;
	struct view *view;
	struct functions functions;
};

/* Replaces `snapshot`, which starts zeroed. It is untouched on failure. */
int top_snapshot_take(struct top_snapshot *snapshot, const struct recent *window,
		      const struct view_options *options, struct error *err);

/* Shows the snapshot's profile under other options. After a failure it can only be freed. */
int top_snapshot_view(struct top_snapshot *snapshot, const struct view_options *options,
		      struct error *err);
void top_snapshot_free(struct top_snapshot *snapshot);

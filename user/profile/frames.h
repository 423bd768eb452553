/* Turns samples into a view's frames. Only view.c and select.c use it. */
#pragma once

#include <regex.h>

#include "base/container/buf.h"
#include "base/text/parse.h"
#include "profile/view.h"

enum match {
	MATCH_FOCUS,
	MATCH_IGNORE,
	MATCH_KINDS
};

/* The frames that a location or a set of labels stands for, root first. Worked out once. */
struct expansion {
	uint32_t start, len; /* in the namer's pool */
	uint8_t matches;     /* a bit for each enum match */
	bool done;
	bool is_hidden;	 /* by -U or -K */
	bool is_waiting; /* for labels */
};

struct frame_namer {
	struct view *view;
	const struct profile *profile;
	const struct view_options *options;
	regex_t patterns[MATCH_KINDS];
	bool has_pattern[MATCH_KINDS];

	struct hashmap frame_index; /* frame_key to index */
	VEC(struct expansion) locations, label_sets;
	u32_vec pool;	       /* the frames of all expansions */
	u32_vec stack;	       /* of the sample last gathered */
	struct buf raw, clean; /* the name being built, before and after cleaning */
};

/* `view` has its profile and options, and gets its unit, frames and names. Free it either way. */
int frame_namer_init(struct frame_namer *namer, struct view *view, struct error *err);
void frame_namer_free(struct frame_namer *namer);

/* Puts the sample's frames in `stack`, root first, and tells whether a pattern drops it. */
int frame_namer_gather(struct frame_namer *namer, const struct profile_sample *sample,
		       bool *is_dropped);

/*
 * The frame namer turns a sample into the frames that a view shows of it: one for each group, the
 * process and the thread, then one for each location and inlined call. It also applies -U, -K,
 * --no-runtime, --focus and --ignore. Each location and set of labels is worked out once, so the
 * cost follows distinct frames. Call frame_namer_init(), then frame_namer_gather() for each sample.
 */
#pragma once

#include <regex.h>

#include "base/container/buf.h"
#include "base/error.h"
#include "base/text/parse.h"
#include "profile/frames/plumbing.h"
#include "profile/frames/view_frame.h"

enum match {
	MATCH_FOCUS,
	MATCH_IGNORE,
	MATCH_KINDS
};

/* A line of source. Both are 0 if either is unknown. */
struct source_line {
	uint32_t file; /* a string of the profile */
	uint32_t line;
};

/* The frames that a location or a set of labels stands for, root first. Worked out once. */
struct expansion {
	uint32_t start, len; /* in the namer's pool */
	uint8_t matches;     /* a bit for each enum match */
	bool done;
	bool is_hidden;	 /* by -U or -K */
	bool is_waiting; /* for labels */
	uint64_t one_in; /* likewise: LABEL_ONE_IN, or 1 */
};

struct frame_namer {
	const struct profile *profile;
	const struct view_options *options;
	regex_t patterns[MATCH_KINDS];
	bool has_pattern[MATCH_KINDS];

	bool keeps_roots; /* under -K, since they may be processes */
	struct plumbing plumbing;
	struct expansion marks[PLUMBING_MARKS];

	VEC(struct view_frame) frames; /* distinct by name and kind */
	struct strtab names;	       /* what those point into */
	u32_vec first_by_name,
		next_of_name; /* a list of each name's frames: an index plus 1, or 0 */
	VEC(struct expansion) locations, label_sets;
	u32_vec pool;	       /* the frames of all expansions */
	u32_vec stack;	       /* of the sample last gathered */
	struct buf raw, clean; /* the name being built, before and after cleaning */

	/*
	 * A caller that sets this before gathering gets the line of each frame of `stack`. The
	 * frames themselves may then lack their names.
	 */
	bool keeps_lines;
	VEC(struct source_line) lines, pool_lines;
	struct source_line raw_line; /* of the frame being built */
};

/* The profile and options are borrowed. -EINVAL for a bad expression. Free it either way. */
int frame_namer_init(struct frame_namer *namer, const struct profile *profile,
		     const struct view_options *options, struct error *err);
void frame_namer_free(struct frame_namer *namer);

/* Puts the sample's frames in `stack`, root first, and tells whether a pattern drops it. */
int frame_namer_gather(struct frame_namer *namer, const struct profile_sample *sample,
		       bool *is_dropped);

/* A clean copy of any text, kept in `names`; NULL if out of memory. */
const char *frame_namer_clean(struct frame_namer *namer, const char *text);

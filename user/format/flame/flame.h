/*
 * The layout of a flame graph, of one profile or of a comparison: a box for each distinct prefix of
 * the view's stacks, with its place and width. svg.c draws them.
 */
#pragma once

#include "profile/diff/diff.h"

struct flame_box {
	const struct view_frame *frame; /* NULL for the root */
	uint32_t depth;			/* 0 for the root */
	size_t first, end;		/* the range of the view's stacks that pass through it */
	double start, width;		/* as shares of the root's width */
	struct stack_sum sum, before;	/* `before` is 0 except in a comparison */
	int64_t waiting;
};

struct flame {
	VEC(struct flame_box) boxes; /* row by row from the root, each row from the left */
	bool is_pruned;		     /* whether some were too narrow */
};

/*
 * Leaves out boxes narrower than `min_width`. With a diff, `view` is its `both`, and a box is as
 * wide as the mean of its two shares, so that code that is gone shows too. 0 or -ENOMEM.
 */
int flame_init(struct flame *flame, const struct view *view, const struct diff *diff,
	       double min_width);
void flame_free(struct flame *flame);

/* "user", "kernel" and so on: what the style sheets and scripts in page/ call it. */
const char *flame_kind_name(enum view_frame_kind kind);

/* What a profile is of, for a heading. Not yet clean text. */
const char *flame_title(const struct profile *profile);

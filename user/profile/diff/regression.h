/* What in a comparison has grown by more than a limit, and by more than noise. */
#pragma once

#include "profile/diff/diff.h"

struct regression {
	size_t count;			/* of the functions that have */
	const struct view_frame *frame; /* the first of them in the diff's order, or NULL */
	bool is_self;			/* whether `change` is of its self or its total */
	struct share_change change;	/* without a frame, that of the whole profile */
};

/* Whether a function or the whole has. A new function counts only beyond those that have gone. */
bool regression_find(const struct diff *diff, double limit, struct regression *found);

/* About the largest change that noise alone can make in this comparison. */
double regression_noise_floor(const struct diff *diff);

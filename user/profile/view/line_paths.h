/*
 * A view told apart by source lines. A view's stack has only names, and stands for samples that
 * were at different lines of those functions. A line path is the part of one stack that was at the
 * same line in every frame. The HTML report weighs a function's lines by them, under any filter.
 */
#pragma once

#include "profile/frames/frames.h"
#include "profile/view/view.h"

struct line_path {
	uint32_t stack;	       /* an index of the view's stacks */
	uint32_t id;	       /* private */
	const uint32_t *lines; /* for each of the stack's frames, an ID in the table, or 0 */
	int64_t value;	       /* in the view's unit */
};

struct line_paths {
	VEC(struct line_path) list; /* by stack; empty if no frame has a line */
	u32_vec of_sample;	    /* for each sample of the view, its path's index */
	struct strtab keys;	    /* what the paths point into */
};

/*
 * The view starts at the root. `table` gets each distinct struct source_line, and views of one
 * profile may share it. 0 or -ENOMEM. Call line_paths_free() either way.
 */
int line_paths_init(struct line_paths *paths, const struct view *view, struct strtab *table);
void line_paths_free(struct line_paths *paths);

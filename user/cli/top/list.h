/*
 * The rows of `kprof top`, and the user's selection among them. The rows are built anew from each
 * snapshot: either all functions, or the callers and callees of one that was opened. Zeroed, it
 * lists functions by self.
 */
#pragma once

#include "base/container/strtab.h"
#include "profile/view/functions.h"

struct top_row {
	const char *heading;		       /* of a row that is no function */
	const struct function_stats *function; /* of the snapshot that the rows were built from */
	int64_t call_value;		       /* for a caller or callee: the value of that call */
};

struct top_list {
	bool by_total;
	char filter[64]; /* a part of a name or module, in any case */
	VEC(struct top_row) rows;
	size_t selected;

	/* Functions are remembered by name, since each snapshot numbers them anew. */
	struct strtab keys;
	uint32_t selected_key; /* 0 until the user moves, so the selection stays on the top row */
	VEC(uint32_t) opened;  /* the last is shown with its callers and callees */
	const struct function_stats *subject; /* the open one; NULL if it has no samples */
};

/* Call it after any change but a move. These return 0 or -ENOMEM. */
int top_list_build(struct top_list *list, struct functions *functions);

/* Moves the selection by that many rows, over headings and no further than the ends. */
int top_list_move(struct top_list *list, long rows);

/* Opens the selected function; goes back to where the last one was opened from. */
int top_list_open(struct top_list *list);
void top_list_back(struct top_list *list);

/* The name of the function that is open, or NULL. */
const char *top_list_opened(const struct top_list *list);

void top_list_free(struct top_list *list);

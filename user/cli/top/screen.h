/* What `kprof top` draws, and what its keys do. */
#pragma once

#include "cli/terminal/screen.h"
#include "cli/top/list.h"
#include "cli/top/snapshot.h"

struct top_screen {
	struct screen *screen;
	struct top_list list;
	struct view_options view; /* a key changes it */
	bool is_saved;		  /* the profile is, so there is nothing to pause, save or forget */
	bool is_paused;
	char message[256]; /* shown in place of the keys, until the next one */

	bool is_typing;
	size_t first_row;
	int page_rows;
};

/* What a key asks of the caller. */
enum top_request {
	TOP_NOTHING,
	TOP_QUIT,
	TOP_SAVE,
	TOP_FORGET,
	TOP_RETAKE, /* the snapshot, since the view has changed */
};

/* Whether the standard streams are a terminal that can be redrawn. */
bool top_screen_is_possible(void);

/* Writes the plain table to standard output, in place of the screen. */
int top_screen_print(const struct top_screen *top, const struct profile *profile, unsigned int rows,
		     struct error *err);

/* Gives the terminal back, if it was taken. */
void top_screen_free(struct top_screen *top);

/* Acts on a key. Returns an enum top_request, or -ENOMEM. */
int top_screen_press(struct top_screen *top, int key, struct top_snapshot *snapshot);

/* The list must have been built from the snapshot. */
void top_screen_draw(struct top_screen *top, const char *title,
		     const struct top_snapshot *snapshot);

/* What `kprof top` draws, and what its keys do. */
#pragma once

#include "cli/terminal/screen.h"
#include "cli/top/list.h"
#include "cli/top/window.h"

struct top_screen {
	struct screen *screen;
	struct top_list list;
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
	TOP_FORGET
};

/* Acts on a key. Returns an enum top_request, or -ENOMEM. */
int top_screen_press(struct top_screen *top, int key, const struct top_snapshot *snapshot);

/* The list must have been built from the snapshot. */
void top_screen_draw(struct top_screen *top, const char *title,
		     const struct top_snapshot *snapshot);

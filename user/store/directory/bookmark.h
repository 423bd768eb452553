/*
 * How far through a store's recordings a push target has got. A bookmark is rewritten in place, so
 * it needs no room on a full disk. One that is missing or damaged reads as zero, which sends
 * recordings again and loses none.
 */
#pragma once

#include "base/macros.h"

/* Which parts the server has answered for good, where a recording takes several requests. */
struct part_progress {
	uint64_t done;	  /* all that have a lower number, from 0 */
	uint64_t ahead;	  /* bit N: so is part `done` + N */
	bool was_refused; /* one of them */
};

struct bookmark {
	uint64_t number;	    /* the last recording that is done with */
	struct part_progress parts; /* of the next one */
};

struct bookmark bookmark_load(int store_fd, const char *name);
int bookmark_save(int store_fd, const char *name, struct bookmark bookmark);

/* The highest number in any of the store's bookmarks. */
uint64_t bookmark_highest(int store_fd);

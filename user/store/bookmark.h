/*
 * How far through a store's recordings a push target has got. A bookmark is rewritten in place, so
 * it needs no room on a full disk. One that is missing or damaged reads as zero, which sends
 * recordings again and loses none.
 */
#pragma once

#include "base/macros.h"

struct bookmark {
	uint64_t number; /* the last recording that is done with */
	uint64_t parts;	 /* of the next one, where a recording takes several requests */
};

struct bookmark bookmark_load(int store_fd, const char *name);
int bookmark_save(int store_fd, const char *name, struct bookmark bookmark);

/* The highest number in any of the store's bookmarks. */
uint64_t bookmark_highest(int store_fd);

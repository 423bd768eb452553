/*
 * The IDs of the frames and stacks that were sent lately, in two generations.
 *
 * A `struct cache` would allocate over 56 bytes for each ID, where a slot of these tables has 12.
 */
#pragma once

#include "base/container/hashmap.h"

/* An ID is remembered while fewer others follow it, and never once twice as many have. */
#define SENT_GENERATION_IDS 98000

struct sent_ids {
	struct hashmap newer, older;
};

#define SENT_IDS_INIT                                                                              \
	{                                                                                          \
		.newer.key_size = sizeof(uint64_t), .older.key_size = sizeof(uint64_t)             \
	}

/* Remembers an ID. 1 if it is new, 0 if it was known, or -ENOMEM. */
int sent_ids_add(struct sent_ids *sent, uint64_t id);

/* Leaves it empty and usable. */
void sent_ids_free(struct sent_ids *sent);

/*
 * An index by hash of items that are kept elsewhere and numbered from 1, as a string table's and a
 * profile's are. It holds no keys, only 8 bytes for each item, so a large one stays in the CPU's
 * caches far longer than a hash map, and growing it reads no item. Zeroed is empty.
 *
 *	if (id_index_reserve(&index))
 *		return -ENOMEM;
 *	slot = id_index_find(&index, hash, is_wanted, &wanted);
 *	if (!slot->id)
 *		id_index_fill(&index, slot, hash, store_item(wanted));
 */
#pragma once

#include "base/macros.h"

struct id_slot {
	uint32_t hash;
	uint32_t id; /* 0 marks a free slot */
};

struct id_index {
	struct id_slot *slots;
	size_t len, capacity;
};

int id_index_grow(struct id_index *index);

/* Makes room for one more item. 0 or -ENOMEM. */
static inline int id_index_reserve(struct id_index *index)
{
	return index->len * 4 < index->capacity * 3 ? 0 : id_index_grow(index);
}

/* The slot of the item that `is_wanted` accepts, or else a free one. The index must have slots. */
static inline __attribute__((always_inline)) struct id_slot *
id_index_find(const struct id_index *index, uint32_t hash,
	      bool (*is_wanted)(const void *ctx, uint32_t id), const void *ctx)
{
	for (size_t at = hash;; at++) {
		struct id_slot *slot = &index->slots[at & (index->capacity - 1)];

		if (!slot->id || (slot->hash == hash && is_wanted(ctx, slot->id)))
			return slot;
	}
}

static inline void id_index_fill(struct id_index *index, struct id_slot *slot, uint32_t hash,
				 uint32_t id)
{
	*slot = (struct id_slot){ hash, id };
	index->len++;
}

/* Leaves it empty and usable. */
void id_index_free(struct id_index *index);

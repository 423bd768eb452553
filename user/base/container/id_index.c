#include "base/container/id_index.h"

#include <errno.h>
#include <stdlib.h>

static bool is_never_wanted(const void *ctx UNUSED, uint32_t id UNUSED)
{
	return false;
}

int id_index_grow(struct id_index *index)
{
	struct id_index grown = { .len = index->len, .capacity = MAX(2 * index->capacity, 16) };

	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return -ENOMEM;
	for (size_t at = 0; at < index->capacity; at++) {
		const struct id_slot slot = index->slots[at];

		if (slot.id)
			*id_index_find(&grown, slot.hash, is_never_wanted, NULL) = slot;
	}
	free(index->slots);
	*index = grown;
	return 0;
}

void id_index_free(struct id_index *index)
{
	free(index->slots);
	*index = (struct id_index){ 0 };
}

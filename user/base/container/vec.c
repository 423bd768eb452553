#include "base/container/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t len, size_t more, size_t item_size)
{
	size_t needed, wanted, size_bytes;

	if (__builtin_add_overflow(len, more, &needed))
		return NULL;
	wanted = MAX(MAX(needed, *capacity + *capacity / 2), 4);
	if (__builtin_mul_overflow(wanted, item_size, &size_bytes))
		return NULL;
	items = realloc(items, size_bytes);
	if (items)
		*capacity = wanted;
	return items;
}

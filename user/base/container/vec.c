#include "base/container/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t len, size_t more, size_t item_size)
{
	size_t needed, wanted, size_bytes;
	void *grown;

	if (__builtin_add_overflow(len, more, &needed))
		return NULL;
	wanted = MAX(MAX(needed, *capacity + *capacity / 2), 4);
	if (__builtin_mul_overflow(wanted, item_size, &size_bytes))
		return NULL;
	grown = realloc(items, size_bytes);
	if (grown)
		*capacity = wanted;
	return grown;
}

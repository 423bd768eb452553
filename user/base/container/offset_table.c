#include "base/container/offset_table.h"

#include <errno.h>
#include <stdlib.h>

static int grow(struct offset_table *table)
{
	struct offset_table grown = { .len = table->len, .capacity = MAX(2 * table->capacity, 32) };

	if (grown.capacity > table->capacity)
		grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
	if (!grown.entries)
		return -ENOMEM;
	for (uint32_t at = 0; at < table->capacity; at++) {
		if (table->entries[at].value)
			*offset_table_probe(&grown, table->entries[at].file_off) =
				table->entries[at];
	}
	free(table->entries);
	*table = grown;
	return 0;
}

int offset_table_put(struct offset_table *table, uint64_t file_off, uint32_t value)
{
	struct offset_entry *entry;

	if (!offset_table_can_hold(file_off))
		return -ERANGE;
	if (table->len >= table->capacity / 4 * 3 && grow(table))
		return -ENOMEM;
	entry = offset_table_probe(table, file_off);
	table->len += !entry->value;
	*entry = (struct offset_entry){ (uint32_t)file_off, value };
	return 0;
}

void offset_table_free(struct offset_table *table)
{
	free(table->entries);
	*table = (struct offset_table){ 0 };
}

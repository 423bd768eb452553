#include "base/container/strtab.h"

#include "base/container/hashmap.h"

struct wanted {
	const struct strtab *table;
	const void *data;
	size_t size;
};

static bool is_wanted(const void *ctx, uint32_t id)
{
	const struct wanted *wanted = ctx;
	const struct strtab_entry *entry = &wanted->table->entries.items[id - 1];

	return entry->size == wanted->size && !memcmp(entry->data, wanted->data, wanted->size);
}

static struct id_slot *probe(const struct strtab *table, const void *data, size_t size,
			     uint32_t hash)
{
	return id_index_find(&table->index, hash, is_wanted, &(struct wanted){ table, data, size });
}

int strtab_intern(struct strtab *table, const void *data, size_t size, uint32_t *id)
{
	struct id_slot *slot;
	uint32_t hash;

	if (!size) {
		*id = 0;
		return 0;
	}
	if (size > UINT32_MAX || table->entries.len >= INT32_MAX || id_index_reserve(&table->index))
		return -ENOMEM;
	hash = (uint32_t)hash_bytes(data, size);
	slot = probe(table, data, size, hash);
	if (!slot->id) {
		const struct strtab_entry entry = { arena_copy(&table->arena, data, size), size };

		if (!entry.data || vec_push(&table->entries, entry))
			return -ENOMEM;
		id_index_fill(&table->index, slot, hash, (uint32_t)table->entries.len);
	}
	*id = slot->id;
	return 0;
}

int strtab_intern_str(struct strtab *table, const char *text, uint32_t *id)
{
	return strtab_intern(table, text, text ? strlen(text) : 0, id);
}

bool strtab_find(const struct strtab *table, const void *data, size_t size, uint32_t *id)
{
	uint32_t found = 0;

	if (size && table->index.len)
		found = probe(table, data, size, (uint32_t)hash_bytes(data, size))->id;
	if (size && !found)
		return false;
	*id = found;
	return true;
}

void strtab_free(struct strtab *table)
{
	arena_free(&table->arena);
	vec_free(&table->entries);
	id_index_free(&table->index);
	*table = (struct strtab){ 0 };
}

/*
 * A map from the offsets in one file to numbers, for what is looked up for every frame of every
 * sample. A large host has millions of such offsets in use, so an entry is 8 bytes, and a lookup is
 * inline and reads one cache line. Offsets from 4 GiB on are never held. Zeroed is empty.
 */
#pragma once

#include "base/macros.h"

struct offset_entry {
	uint32_t file_off;
	uint32_t value; /* 0 marks a free entry */
};

struct offset_table {
	struct offset_entry *entries;
	uint32_t len, capacity;
};

static inline bool offset_table_can_hold(uint64_t file_off)
{
	return file_off <= UINT32_MAX;
}

/* Where the search for an offset starts. */
static inline uint32_t offset_table_home(const struct offset_table *table, uint64_t file_off)
{
	return (uint32_t)((file_off * 0x9e3779b97f4a7c15 >> 32) * table->capacity >> 32);
}

/* The entry that has the offset, or the free one where it would go. The table must have entries. */
static inline struct offset_entry *offset_table_probe(const struct offset_table *table,
						      uint64_t file_off)
{
	uint32_t at = offset_table_home(table, file_off);

	while (table->entries[at].value && table->entries[at].file_off != file_off)
		at = at + 1 < table->capacity ? at + 1 : 0;
	return &table->entries[at];
}

/* 0 if it is absent. */
static inline uint32_t offset_table_get(const struct offset_table *table, uint64_t file_off)
{
	return table->len ? offset_table_probe(table, file_off)->value : 0;
}

/* Starts the read from memory that a lookup of the offset will need. */
static inline void offset_table_prefetch(const struct offset_table *table, uint64_t file_off)
{
	if (table->len)
		__builtin_prefetch(&table->entries[offset_table_home(table, file_off)]);
	/* To GCC a function that only prefetches has no effect, and it would drop the calls. */
	__asm__ volatile("");
}

/* Sets a value other than 0. Returns 0, -ENOMEM, or -ERANGE for an offset that it cannot hold. */
int offset_table_put(struct offset_table *table, uint64_t file_off, uint32_t value);

static inline size_t offset_table_bytes(const struct offset_table *table)
{
	return table->capacity * sizeof(*table->entries);
}

/* Leaves it empty and usable. */
void offset_table_free(struct offset_table *table);

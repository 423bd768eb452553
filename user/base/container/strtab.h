/*
 * The string table: gives each distinct run of bytes a small number, counting up from 1. Number 0
 * is the empty run. It serves for text, and for arrays such as stacks. Entries never move, are
 * aligned to 8 bytes and are followed by a NUL. Zeroed is empty.
 */
#pragma once

#include "base/container/arena.h"
#include "base/container/id_index.h"
#include "base/container/vec.h"

struct strtab_entry {
	const char *data;
	size_t size;
};

struct strtab {
	struct arena arena;
	VEC(struct strtab_entry) entries;
	struct id_index index;
};

/* 0 or -ENOMEM. */
int strtab_intern(struct strtab *table, const void *data, size_t size, uint32_t *id);

/* The same for a C string; NULL counts as empty. */
int strtab_intern_str(struct strtab *table, const char *text, uint32_t *id);

bool strtab_find(const struct strtab *table, const void *data, size_t size, uint32_t *id);

static inline const char *strtab_str(const struct strtab *table, uint32_t id)
{
	return id ? table->entries.items[id - 1].data : "";
}

static inline size_t strtab_size(const struct strtab *table, uint32_t id)
{
	return id ? table->entries.items[id - 1].size : 0;
}

/* One more than the highest number given. */
static inline uint32_t strtab_count(const struct strtab *table)
{
	return (uint32_t)table->entries.len + 1;
}

/* Leaves it empty and usable. */
void strtab_free(struct strtab *table);

/*
 * The kernel's code symbols in one immutable block: sorted addresses, then each symbol's size and
 * module, then the names. The block is the same in memory and in a file, so loading it is mapping
 * it.
 */
#pragma once

#include "base/cleanup.h"
#include "base/io/filemap.h"
#include "object/build_id.h"

#define KERNEL_CORE_NAME "kernel"
#define KERNEL_NAME_BYTES 512
#define KERNEL_MODULE_BYTES 64
#define KERNEL_BOOT_ID_BYTES 40

#define KSYM_MAX_MODULES 4096
#define KSYM_MAX_SIZE_BYTES (MIB - 1) /* of one symbol */
#define KSYM_NONE UINT32_MAX

/* The core kernel, which starts at _stext, or a module. Unused bytes are zero. */
struct kernel_module {
	char name[KERNEL_MODULE_BYTES];
	struct build_id build_id;
	uint64_t base;
	/* 0 if not known. Since Linux 6.4 it counts data that lies elsewhere. */
	uint64_t size_bytes;
};

static inline bool kernel_module_is_core(const struct kernel_module *module)
{
	return !memcmp(module->name, KERNEL_CORE_NAME, sizeof(KERNEL_CORE_NAME));
}

struct ksym_entry {
	uint32_t name_off; /* the name, then its aliases up to the next entry's name */
	uint32_t size_bytes : 20;
	uint32_t module : 12;
};

/* What a table is made of. Module 0 is the core, unless the table is a slice. */
struct ksym_parts {
	const char *boot_id; /* empty unless it was read from a running kernel */
	const struct kernel_module *modules;
	const uint64_t *starts;
	const struct ksym_entry *entries;
	const char *names;
	uint32_t module_count, count, names_bytes;
};

struct ksym_table {
	struct ksym_parts parts;
	const void *image; /* the block */
	size_t image_bytes;

	struct filemap map;
	void *heap;
};

/* The writable parts of a table that is being made. */
struct ksym_draft {
	uint64_t *starts;
	struct ksym_entry *entries;
	char *names;
};

/*
 * Makes a table with the boot ID, modules and counts of `shape`. `names` is from malloc(), and is
 * taken over even on failure: it grows into the table, since fresh pages cost more than parsing.
 * The caller fills in `draft`, and then calls ksym_table_seal(). 0 or -ENOMEM.
 */
int ksym_table_new(const struct ksym_parts *shape, char *names, struct ksym_draft *draft,
		   struct ksym_table **table);
void ksym_table_seal(struct ksym_table *table);

/* A table of one of its modules alone. -ENODATA if that has no code. */
int ksym_table_slice(const struct ksym_table *whole, const struct kernel_module *module,
		     struct ksym_table **table);

/* Maps a saved image. -EBADMSG if it is damaged or of another version. */
int ksym_table_map(int fd, struct ksym_table **table);

void ksym_table_free(struct ksym_table *table);
DEFINE_CLEANUP(struct ksym_table *, ksym_table_free);

/* For each address, the index of the symbol that covers it, or KSYM_NONE. */
void ksym_table_find_batch(const struct ksym_table *table, const uint64_t *addrs, size_t count,
			   uint32_t *indexes);
uint32_t ksym_table_find(const struct ksym_table *table, uint64_t addr);

/* The first symbol from index `from` on that has this name or alias, or KSYM_NONE. */
uint32_t ksym_table_find_name(const struct ksym_table *table, const char *name, uint32_t from);

/* NULL if the table has no such module. */
const struct kernel_module *ksym_table_module_named(const struct ksym_table *table,
						    const char *name);

static inline const char *ksym_table_name(const struct ksym_table *table, uint32_t index)
{
	return table->parts.names + table->parts.entries[index].name_off;
}

/* The bytes of the symbol's name and aliases, with their NULs. */
static inline uint32_t ksym_table_names_bytes(const struct ksym_table *table, uint32_t index)
{
	const struct ksym_parts *parts = &table->parts;
	uint32_t end =
		index + 1 < parts->count ? parts->entries[index + 1].name_off : parts->names_bytes;

	return end - parts->entries[index].name_off;
}

static inline const struct kernel_module *ksym_table_module(const struct ksym_table *table,
							    uint32_t index)
{
	return &table->parts.modules[table->parts.entries[index].module];
}

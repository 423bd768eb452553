#include "symbols/kernel/table.h"

#include <sys/stat.h>
#include <xxhash.h>

#include "base/container/buf.h"
#include "base/error.h"

#define TABLE_MAGIC "kprofsym"
#define TABLE_VERSION 1
#define TABLE_MAX_BYTES (512 * MIB)

/* Searches that advance together, so that their cache misses overlap. */
#define SEARCH_LANES 16

struct table_header {
	char magic[8];
	uint64_t checksum; /* XXH3 of all that follows it */
	uint32_t version, module_count, count, names_bytes;
	char boot_id[KERNEL_BOOT_ID_BYTES];
};

_Static_assert(sizeof(struct table_header) == 72 && sizeof(struct kernel_module) == 144 &&
		       sizeof(struct ksym_entry) == 8,
	       "a new layout needs a new TABLE_VERSION");

static uint64_t image_checksum(const void *image, size_t size)
{
	size_t skipped = offsetof(struct table_header, version);

	return XXH3_64bits((const char *)image + skipped, size - skipped);
}

static bool locate_parts(struct ksym_table *table)
{
	struct cursor image = cursor_over(table->image, table->image_bytes);
	const struct table_header *header = cursor_bytes(&image, sizeof(*header));
	struct ksym_parts *parts = &table->parts;

	if (!header || memcmp(header->magic, TABLE_MAGIC, sizeof(header->magic)) != 0 ||
	    header->version != TABLE_VERSION)
		return false;
	*parts = (struct ksym_parts){ .boot_id = header->boot_id,
				      .module_count = header->module_count,
				      .count = header->count,
				      .names_bytes = header->names_bytes };
	parts->modules = cursor_bytes(&image, parts->module_count * sizeof(*parts->modules));
	parts->starts = cursor_bytes(&image, parts->count * sizeof(*parts->starts));
	parts->entries = cursor_bytes(&image, parts->count * sizeof(*parts->entries));
	parts->names = cursor_bytes(&image, parts->names_bytes);
	return !image.failed && !cursor_left(&image);
}

static bool parts_are_sound(const struct ksym_parts *parts)
{
	if (!parts->count || !parts->names_bytes || parts->names[parts->names_bytes - 1] ||
	    parts->boot_id[KERNEL_BOOT_ID_BYTES - 1] || parts->entries[0].name_off)
		return false;
	for (uint32_t i = 0; i < parts->module_count; i++)
		if (parts->modules[i].name[KERNEL_MODULE_BYTES - 1] ||
		    parts->modules[i].build_id.size > BUILD_ID_MAX_BYTES)
			return false;
	for (uint32_t i = 0; i < parts->count; i++) {
		const struct ksym_entry *entry = &parts->entries[i];

		if (entry->module >= parts->module_count || entry->name_off >= parts->names_bytes)
			return false;
		if (i && (parts->starts[i] <= parts->starts[i - 1] ||
			  entry->name_off <= entry[-1].name_off))
			return false;
	}
	return true;
}

int ksym_table_new(const struct ksym_parts *shape, char *names, struct ksym_draft *draft,
		   struct ksym_table **table)
{
	struct ksym_table *made with_cleanup(ksym_table_freep) = calloc(1, sizeof(*made));
	size_t modules_bytes = shape->module_count * sizeof(*shape->modules);
	size_t names_off = sizeof(struct table_header) + modules_bytes +
			   shape->count * (sizeof(*shape->starts) + sizeof(*shape->entries));
	struct table_header *header = made ? realloc(names, names_off + shape->names_bytes) : NULL;

	if (!header) {
		free(names);
		return -ENOMEM;
	}
	made->image = made->heap = header;
	made->image_bytes = names_off + shape->names_bytes;
	draft->names = memmove((char *)header + names_off, header, shape->names_bytes);
	*header = (struct table_header){ .version = TABLE_VERSION,
					 .module_count = shape->module_count,
					 .count = shape->count,
					 .names_bytes = shape->names_bytes };
	memcpy(header->magic, TABLE_MAGIC, sizeof(header->magic));
	snprintf(header->boot_id, sizeof(header->boot_id), "%s", shape->boot_id);
	draft->starts = mempcpy(header + 1, shape->modules, modules_bytes);
	draft->entries = (struct ksym_entry *)(draft->starts + shape->count);
	locate_parts(made);
	*table = take_ptr(made);
	return 0;
}

void ksym_table_seal(struct ksym_table *table)
{
	struct table_header *header = table->heap;

	header->checksum = image_checksum(header, table->image_bytes);
}

int ksym_table_slice(const struct ksym_table *whole, const struct kernel_module *module,
		     struct ksym_table **table)
{
	struct ksym_parts shape = { .boot_id = "", .modules = module, .module_count = 1 };
	const struct ksym_parts *all = &whole->parts;
	struct buf names auto_buf = { 0 };
	struct ksym_draft draft;

	for (uint32_t i = 0; i < all->count; i++)
		if (ksym_table_module(whole, i) == module) {
			shape.count++;
			buf_add(&names, ksym_table_name(whole, i),
				ksym_table_names_bytes(whole, i));
		}
	if (!shape.count)
		return -ENODATA;
	shape.names_bytes = (uint32_t)names.len;
	if (names.failed || ksym_table_new(&shape, buf_take(&names), &draft, table))
		return -ENOMEM;
	for (uint32_t i = 0, name_off = 0; i < all->count; i++) {
		if (ksym_table_module(whole, i) != module)
			continue;
		*draft.starts++ = all->starts[i];
		*draft.entries++ = (struct ksym_entry){ name_off, all->entries[i].size_bytes, 0 };
		name_off += ksym_table_names_bytes(whole, i);
	}
	ksym_table_seal(*table);
	return 0;
}

int ksym_table_map(int fd, struct ksym_table **table)
{
	struct ksym_table *made with_cleanup(ksym_table_freep) = calloc(1, sizeof(*made));
	const struct table_header *header;
	struct stat st;
	int ret;

	if (!made)
		return -ENOMEM;
	if (fstat(fd, &st))
		return neg_errno();
	if ((size_t)st.st_size < sizeof(*header) || (size_t)st.st_size > TABLE_MAX_BYTES)
		return -EBADMSG;
	ret = filemap_open(&made->map, fd, (size_t)st.st_size);
	if (ret)
		return ret;
	made->image = header = made->map.data;
	made->image_bytes = made->map.size;
	if (!locate_parts(made) || !parts_are_sound(&made->parts) ||
	    header->checksum != image_checksum(header, made->image_bytes))
		return -EBADMSG;
	/* Checking has brought in every page, and lookups need few of them. */
	filemap_release_pages(&made->map);
	*table = take_ptr(made);
	return 0;
}

void ksym_table_free(struct ksym_table *table)
{
	if (!table)
		return;
	filemap_close(&table->map);
	free(table->heap);
	free(table);
}

static void search_lanes(const struct ksym_parts *parts, const uint64_t *addrs, size_t count,
			 uint32_t *indexes)
{
	const uint64_t *at[SEARCH_LANES];

	for (size_t i = 0; i < count; i++)
		at[i] = parts->starts;
	for (size_t left = parts->count; left > 1; left -= left / 2)
		for (size_t i = 0; i < count; i++)
			at[i] += left / 2 & -(size_t)(at[i][left / 2] <= addrs[i]);
	for (size_t i = 0; i < count; i++) {
		uint32_t index = (uint32_t)(at[i] - parts->starts);
		struct ksym_entry entry = parts->entries[index];

		/* Copying a name reads 32 bytes at a time, which may reach into the next line. */
		__builtin_prefetch(parts->names + entry.name_off);
		__builtin_prefetch(parts->names + entry.name_off + 32);
		indexes[i] = addrs[i] >= *at[i] && addrs[i] - *at[i] < entry.size_bytes ? index
											: KSYM_NONE;
	}
}

void ksym_table_find_batch(const struct ksym_table *table, const uint64_t *addrs, size_t count,
			   uint32_t *indexes)
{
	for (size_t done = 0; done < count; done += SEARCH_LANES)
		search_lanes(&table->parts, addrs + done, MIN(count - done, SEARCH_LANES),
			     indexes + done);
}

uint32_t ksym_table_find(const struct ksym_table *table, uint64_t addr)
{
	uint32_t index;

	search_lanes(&table->parts, &addr, 1, &index);
	return index;
}

uint32_t ksym_table_find_name(const struct ksym_table *table, const char *name, uint32_t from)
{
	const struct ksym_parts *parts = &table->parts;
	const char *end = parts->names + parts->names_bytes;
	size_t size = strlen(name) + 1;

	if (from >= parts->count || size == 1)
		return KSYM_NONE;
	for (const char *at = ksym_table_name(table, from);
	     (at = memmem(at, (size_t)(end - at), name, size)); at += size) {
		if (at > parts->names && at[-1])
			continue;
		while (from + 1 < parts->count && ksym_table_name(table, from + 1) <= at)
			from++;
		return from;
	}
	return KSYM_NONE;
}

const struct kernel_module *ksym_table_module_named(const struct ksym_table *table,
						    const char *name)
{
	for (uint32_t i = 0; i < table->parts.module_count; i++)
		if (!strcmp(table->parts.modules[i].name, name))
			return &table->parts.modules[i];
	return NULL;
}

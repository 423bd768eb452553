/*
 * The code that a process has mapped: ranges that do not overlap, in order. A zeroed one is empty.
 *
 * A copy takes constant time and a change logarithmic time, because copies share what they have in
 * common. Each copy may be used by a thread of its own. A `struct mapping` that one returns holds
 * until that copy changes.
 */
#pragma once

#include "object/object.h"

/* The kernel's own numbers for what a range holds, which are the same for any part of it. */
struct backing {
	uint32_t inode; /* its low bits; 0 for private anonymous memory */
	uint32_t base;	/* the low bits of the block at which the file's offset 0 would lie */
};

static inline struct backing backing_of(uint64_t inode, uint64_t start, uint64_t file_off)
{
	return (struct backing){ (uint32_t)inode,
				 inode ? (uint32_t)((start - file_off) >> 12) : 0 };
}

/* A range of executable memory. */
struct mapping {
	uint64_t start, end;   /* runtime addresses */
	uint64_t file_off;     /* of `start` */
	uint64_t since_ns;     /* when it was mapped; 0 if before kprof looked */
	struct object *object; /* NULL for anonymous memory */
	struct backing backing;
};

static inline uint64_t mapping_file_off(const struct mapping *mapping, uint64_t runtime_addr)
{
	return runtime_addr - mapping->start + mapping->file_off;
}

/* Generated code lies in anonymous memory, or in what is not ELF (.NET's memfd and assemblies). */
static inline bool mapping_is_jit(const struct mapping *mapping)
{
	return !mapping->object || !object_is_elf_at(mapping->object, mapping->file_off);
}

struct address_space {
	struct address_node *root;
	size_t count;	     /* of mappings */
	size_t new_bytes;    /* allocated since it was copied */
	uint64_t generation; /* grows with each change */
};

struct address_space address_space_copy(const struct address_space *space);

/* Frees it, and leaves it empty and usable. */
void address_space_clear(struct address_space *space);

/*
 * Lays a mapping over what was there, with a new reference to its object. 0, or -ENOMEM with
 * nothing changed.
 */
int address_space_map(struct address_space *space, const struct mapping *mapping);

/* The mapping that holds an address, or NULL. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t runtime_addr);

/* The last mapping that starts below an address, or NULL. */
const struct mapping *address_space_previous(const struct address_space *space,
					     uint64_t runtime_addr);

/*
 * The first mapping that ends above an address, or NULL. To visit only what has changed, pass an
 * earlier generation as `since`: most older mappings are then skipped, and no newer one is.
 */
const struct mapping *address_space_next(const struct address_space *space, uint64_t runtime_addr,
					 uint64_t since);

/* Declares `item`, each mapping in turn. With `since` 0, that is all of them. */
#define address_space_for_each(item, space, since)                                                 \
	for (const struct mapping *item = address_space_next(space, 0, since); item;               \
	     item = address_space_next(space, item->end, since))

/* An existing mapping that contains `mapping`, with the same file and offsets; or NULL. */
const struct mapping *address_space_find_covering(const struct address_space *space,
						  const struct mapping *mapping);

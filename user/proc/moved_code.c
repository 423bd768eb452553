#include "proc/moved_code.h"

#include <unistd.h>

#include "proc/snapshot.h"

static uint64_t leaf_file_off(const struct leaf_mapping *leaf)
{
	return leaf->file_page * (uint64_t)getpagesize();
}

static struct backing leaf_backing(const struct leaf_mapping *leaf)
{
	return backing_of(leaf->inode, leaf->start, leaf_file_off(leaf));
}

static bool is_same_backing(struct backing a, struct backing b)
{
	return a.inode == b.inode && a.base == b.base;
}

static const struct mapping *known_at_leaf(const struct process *process,
					   const struct leaf_mapping *leaf)
{
	return address_space_find(&process->mappings,
				  leaf->start + (uint64_t)leaf->leaf_block * LEAF_BLOCK_BYTES);
}

static struct object *find_origin(const struct process *process, const struct leaf_mapping *leaf)
{
	address_space_for_each(mapping, &process->mappings, 0) {
		struct object *object = mapping->object;

		if (object && mapping->backing.inode == leaf->inode &&
		    (!object->member_bytes ||
		     leaf_file_off(leaf) - object->member_off < object->member_bytes))
			return object;
	}
	return NULL;
}

bool moved_code_is_shown(const struct process *process, const struct sample_record *sample)
{
	const struct leaf_mapping *leaf = &sample->leaf;
	const struct mapping *known = leaf->blocks ? known_at_leaf(process, leaf) : NULL;

	if (known)
		return !is_same_backing(known->backing, leaf_backing(leaf));
	return leaf->inode && find_origin(process, leaf);
}

/*
 * Programs move their own code to huge pages, at the same address. And for a file that an overlay
 * has copied up, the kernel's mapping has another inode number than /proc shows.
 */
static bool keeps_its_code(const struct process *process, const struct mapping *known,
			   struct backing backing)
{
	return known && known->object &&
	       (known->object == process->main ||
		(backing.inode && backing.base == known->backing.base &&
		 snapshot_kind_of(known->object->fd) == SNAPSHOT_OVERLAY));
}

bool moved_code_identify(const struct process *process, const struct sample_record *sample,
			 struct mapping *moved)
{
	const struct leaf_mapping *leaf = &sample->leaf;
	const struct mapping *known = known_at_leaf(process, leaf);
	struct object *origin = leaf->inode ? find_origin(process, leaf) : NULL;

	*moved =
		(struct mapping){ .start = leaf->start,
				  .end = leaf->start + (uint64_t)leaf->blocks * LEAF_BLOCK_BYTES,
				  .file_off = origin ? leaf_file_off(leaf) - origin->member_off : 0,
				  .since_ns = sample->header.time_ns,
				  .object = origin };
	if (keeps_its_code(process, known, leaf_backing(leaf)) &&
	    (!origin || (origin == known->object && known->backing.inode != leaf->inode)))
		*moved = *known;
	moved->backing = leaf_backing(leaf);
	return moved->object || !leaf->inode || (known && !known->object);
}

int64_t moved_code_surplus(const struct process *process, const struct sample_record *sample)
{
	uint64_t bytes = 0;

	address_space_for_each(mapping, &process->mappings, 0)
		bytes += mapping->object ? mapping->end - mapping->start : 0;
	return (int64_t)(bytes - sample->exec_pages * (uint64_t)getpagesize());
}

static bool contradicts(const struct address_space *known, const struct mapping *mapping)
{
	for (const struct mapping *old = address_space_next(known, mapping->start, 0);
	     old && old->start < mapping->end; old = address_space_next(known, old->end, 0))
		if (old->object && !is_same_backing(old->backing, mapping->backing))
			return true;
	return false;
}

int moved_code_correct(struct address_space *known, const struct address_space *present,
		       const struct address_space *later, uint64_t time_ns)
{
	address_space_for_each(mapping, present, 0) {
		const struct mapping *next = address_space_next(later, mapping->start, 0);
		struct mapping moved = *mapping;

		moved.since_ns = time_ns;
		if ((!next || next->start >= mapping->end) && contradicts(known, mapping) &&
		    address_space_map(known, &moved))
			return -ENOMEM;
	}
	return 0;
}

/*
 * The files and root directories that processes use, each opened once however many use it.
 *
 * A file must be opened while its process lives, and stay open until its frames are named. The
 * store hands out counted references, and keeps idle files for a while, since the next process
 * often maps the same ones. It leaves some descriptors free for the rest of kprof; a file that
 * would take one of those is not opened. One thread owns a store.
 */
#pragma once

#include "proc/mapped_file.h"

/* Files that nothing uses any more are kept for the next process, within these limits. */
#define OBJECT_STORE_IDLE_MAX 192
#define OBJECT_STORE_IDLE_SECONDS 30

struct object_store;

/* `system` is borrowed. NULL if out of memory. */
struct object_store *object_store_new(const struct system *system);
void object_store_free(struct object_store *store);
DEFINE_CLEANUP(struct object_store *, object_store_free);

/* For a store that is told of mappings some time after they were made. */
void object_store_set_witness(struct object_store *store, struct mapping_witness witness);

/* Notes whether kprof's mounts have changed. Call it often, since a change counts from then. */
void object_store_check_mounts(struct object_store *store);

const struct system *object_store_system(const struct object_store *store);

/* A new reference to a thread's root directory, or NULL if that cannot be opened. */
struct root *object_store_get_root(struct object_store *store, uint32_t tid);

/*
 * A new reference to what `entry` maps in the process, or NULL for anonymous memory. A file that
 * cannot be opened gives an object that is gone, and code within an archive gives that member. 0 or
 * -ENOMEM.
 */
int object_store_get(struct object_store *store, const struct process *process,
		     const struct map_entry *entry, struct object **object);

/* The mapping that `entry` makes of that object. */
static inline struct mapping mapping_of_entry(const struct map_entry *entry, struct object *object)
{
	return (struct mapping){ .start = entry->start,
				 .end = entry->end,
				 .file_off = object ? entry->file_off - object->member_off : 0,
				 .since_ns = entry->since_ns,
				 .object = object,
				 .backing =
					 backing_of(entry->inode, entry->start, entry->file_off) };
}

/* Closes what has been idle for too long at `now_ns`, and what is beyond the limit. */
void object_store_trim(struct object_store *store, uint64_t now_ns);

/* Whether the store and `holders` others are all that still hold the object. */
static inline bool object_is_orphaned(const struct object *object, unsigned int holders)
{
	return object->fd >= 0 && object->refs <= 1 + holders;
}

/*
 * The locator turns each frame of a live run into a location of a profile, and holds whatever is
 * needed to finish naming them. There is one call for each way in which a frame can be known:
 *
 *	locator_add_file()   by a file and an offset. Naming it can be slow, so that waits until the
 *	                     profile is taken; the file is kept open until then.
 *	locator_add_code()   by an address that a namer covers: the kernel's, or generated code's.
 *	                     Such addresses are reused, so the namer is asked at once.
 *	locator_add_named()  by its name, which a runtime has read from its own structures.
 *
 * When the profile is complete, resolver_run() takes it together with its locator and finishes the
 * names. One thread uses a locator at a time. Calls return 0 or -ENOMEM.
 */
#pragma once

#include "base/container/offset_table.h"
#include "object/object.h"
#include "profile/profile.h"
#include "symbols/namer.h"

/* A frame whose address a namer covers. */
struct code_frame {
	struct namer *namer;
	enum frame_kind kind;
	uint64_t runtime_addr, time_ns;
	/* For generated code: keeps apart the unnamed addresses of different processes. */
	uint64_t process_serial;
};

struct locator {
	struct profile *profile; /* borrowed */
	struct naming naming;	 /* the answer that locator_add_code() got last */
	struct hashmap objects;	 /* the files that it keeps open: a mapping -> struct object * */

	/* The rest is private. */
	struct hashmap mappings; /* an object's ID -> its mapping in the profile */

	/* Generated code that had no name yet, by location. Each holds a reference to its namer. */
	VEC(struct unnamed_code {
		struct code_frame frame; /* as of its first sample */
		uint64_t last_ns;	 /* the time of its last */
		uint32_t location;
	}) unnamed;

	VEC(struct offset_table) offsets; /* by mapping: the locations of its frames */
	uint64_t last_object_id; /* a frame mostly lies in the same file as the one before */
	uint32_t last_mapping;
};

void locator_init(struct locator *locator, struct profile *profile);
void locator_free(struct locator *locator);

int locator_add_file(struct locator *locator, struct object *object, uint64_t file_off,
		     uint32_t *location);
/* Starts the reads from memory that the call above will need, so that a stack's overlap. */
void locator_expect_file(struct locator *locator, const struct object *object, uint64_t file_off);

int locator_add_code(struct locator *locator, const struct code_frame *frame, uint32_t *location);

/* `count` is at least one: the innermost inlined call first, and the function last. */
int locator_add_named(struct locator *locator, enum frame_kind kind,
		      const struct symbol_frame *frames, size_t count, uint32_t *location);

/* The file's mapping in the profile, which is added if no frame has lain in it yet. */
int locator_add_mapping(struct locator *locator, struct object *object, uint32_t *mapping);

/* The open file of a mapping, or NULL. */
struct object *locator_object(const struct locator *locator, uint32_t mapping);

/*
 * Asks a last time for the generated code that had no name. That may wait, as for a JVM. An address
 * that turns out to have held different code at its first and last sample stays unnamed, since its
 * samples can no longer be told apart. Nothing may be added afterwards.
 */
int locator_retry_unnamed(struct locator *locator);

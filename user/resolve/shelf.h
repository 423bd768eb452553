/*
 * Files' parsed symbols, and the names that they have given, kept from one run of a resolver to the
 * next, so that the agent does not read them again at every interval. A run calls shelf_expire(),
 * takes each of its files off the shelf and puts it back, and ends with shelf_drop_brief().
 *
 * This is not a `struct cache`, on purpose. A run visits each of its files once, so with one file
 * too many, evicting the least recently used would drop every file just before its turn.
 */
#pragma once

#include "resolve/known_names.h"
#include "symbols/elf/symbols.h"

#define SHELF_FILES_MAX 512
#define SHELF_BYTES_MAX (48 * MIB)

/*
 * Large files have room of their own. Their DWARF takes longest to unpack, and each interval would
 * need that memory anyway, for a moment.
 */
#define SHELF_LARGE_FILE_BYTES (16 * MIB)
#define SHELF_LARGE_BYTES_MAX (256 * MIB)

/* A smaller file is quick to read again, and stays only if two runs in a row use it. */
#define SHELF_BRIEF_FILE_BYTES (128 * KIB)

/* Known names may take this much, and so much more for each frame of the run. */
#define SHELF_NAMES_BYTES_MIN MIB
#define SHELF_NAMES_BYTES_PER_FRAME 256

/* So that a deleted file is let go, and a debug file that is installed meanwhile is found. */
#define SHELF_SECONDS_MAX 600

struct shelved {
	uint64_t key;
	struct elf_symbols *symbols;
	struct known_names names;
	uint64_t sought_ns; /* when its debug files were last looked for */
	uint64_t used_ns;
	size_t bytes;	  /* of `symbols` */
	bool is_reused;	  /* more than one run has used it */
	bool had_trouble; /* some of it could not be read, which may be otherwise later */
};

void shelved_free(struct shelved *file);

/* Zeroed is empty. */
struct shelf {
	VEC(struct shelved) files; /* the least recently used first */
	size_t bytes, large_bytes; /* of the small files, and of the large */
	size_t names_bytes, names_bytes_max;
};

/* Takes a file off the shelf. Its `symbols` is NULL if it was not there. */
struct shelved shelf_take(struct shelf *shelf, uint64_t key, uint64_t now_ns);

/*
 * Puts a file back, with its `bytes` set. Only files that this run, at `now_ns`, has not used are
 * evicted to make room; if that is not enough, the file is freed instead. If its names would pass
 * their bound, it goes back without them.
 */
void shelf_put(struct shelf *shelf, struct shelved file, uint64_t now_ns);

/* Frees the files that have not been used for SHELF_SECONDS_MAX, before a run of so many frames. */
void shelf_expire(struct shelf *shelf, size_t frames, uint64_t now_ns);

/* Frees the small files that only one run has used, unless that is the run at `now_ns`. */
void shelf_drop_brief(struct shelf *shelf, uint64_t now_ns);
void shelf_free(struct shelf *shelf);

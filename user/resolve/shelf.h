/*
 * Files' parsed symbols, kept from one run of a resolver to the next, so that the agent does not
 * read them again at every interval. A file is taken off the shelf while it is in use, and put back
 * after.
 *
 * This is not a `struct cache`, on purpose. A run visits each of its files once, so with one file
 * too many, evicting the least recently used would drop every file just before its turn.
 */
#pragma once

#include "symbols/elf/symbols.h"

#define SHELF_FILES_MAX 512
#define SHELF_BYTES_MAX (48 * MIB)

/*
 * Large files have room of their own. Their DWARF takes longest to unpack, and each interval would
 * need that memory anyway, for a moment.
 */
#define SHELF_LARGE_FILE_BYTES (16 * MIB)
#define SHELF_LARGE_BYTES_MAX (256 * MIB)

/* So that a debug file that is installed meanwhile is found, and a deleted file is let go. */
#define SHELF_SECONDS_MAX 600

struct shelved {
	uint64_t object_id;
	struct elf_symbols *symbols;
	uint64_t opened_ns, used_ns;
	size_t bytes;
};

/* Zeroed is empty. */
struct shelf {
	VEC(struct shelved) files; /* the least recently used first */
	size_t bytes, large_bytes; /* of the small files, and of the large */
};

/* Takes a file off the shelf. Its `symbols` is NULL if it was not there. */
struct shelved shelf_take(struct shelf *shelf, uint64_t object_id, uint64_t now_ns);

/*
 * Puts a file back, with its `bytes` set. Only files that this run, at `now_ns`, has not used are
 * evicted to make room; if that is not enough, the file is freed instead.
 */
void shelf_put(struct shelf *shelf, struct shelved file, uint64_t now_ns);

/* Frees the files that were opened more than SHELF_SECONDS_MAX ago. */
void shelf_expire(struct shelf *shelf, uint64_t now_ns);
void shelf_free(struct shelf *shelf);

/* Symbolizers that are kept from one run of a resolver to the next, within bounds. */
#pragma once

#include "symbols/elf/symbols.h"

#define SHELF_FILES_MAX 512
#define SHELF_BYTES_MAX (48 * MIB)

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
	VEC(struct shelved) files; /* the one used least lately first */
	size_t bytes;
};

/* Takes a symbolizer off the shelf. Its `symbols` is NULL if there is none. */
struct shelved shelf_take(struct shelf *shelf, uint64_t object_id, uint64_t now_ns);

/*
 * Puts one back, or frees it. Room is made only at the cost of those last used before `now_ns`, the
 * time of this run: else a run that has too many files would push out each just before its turn.
 */
void shelf_put(struct shelf *shelf, struct shelved file, uint64_t now_ns);

void shelf_expire(struct shelf *shelf, uint64_t now_ns);
void shelf_free(struct shelf *shelf);

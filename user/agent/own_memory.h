/*
 * The agent's own resident memory, and when free parts of its heap go back to the kernel.
 *
 * Each interval allocates and frees about as much as the one before. Pages that were given back in
 * between would have to be faulted in again, which costs more than the work that is done in them.
 * So the heap is trimmed only after it has grown.
 */
#pragma once

#include "base/macros.h"

/* Growth since the last trim that is worth another. */
#define OWN_MEMORY_SLACK_BYTES MIB

struct own_memory {
	uint64_t resident_bytes;
	uint64_t anonymous_bytes; /* the part of it that no file backs */
};

/* Zeros if /proc does not tell. */
struct own_memory own_memory_read(void);

/* Keeps malloc() from trimming by itself. Call it before threads start. */
void own_memory_set_up(void);

/* Trims if that is due, and returns whether it was. `*trimmed_bytes` starts at 0. */
bool own_memory_trim(uint64_t *trimmed_bytes);

/*
 * The kernel's own walk of frame pointers, which perf adds to a sample (PART_FRAME_CHAIN).
 *
 * It is read at the same moment as the copy of the stack, but reaches any memory: a goroutine's
 * stack from Go's system stack, or the rest of a large stack. Alone it is no evidence, since it
 * skips the caller of a function that keeps no frame pointer.
 */
#pragma once

#include "unwind/stack_memory.h"

/*
 * The chain's return addresses, as 64-bit words, from the frame record at `record_addr` on. It is
 * empty unless the records within the copy lead there.
 */
struct cursor frame_chain_from(const struct sample_record *sample, struct unwind_memory *memory,
			       uint64_t record_addr);

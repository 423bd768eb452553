/*
 * The stacks of one process as libdwfl, the unwinder of eu-stack, finds them.
 *
 * Only its steps by a table are taken as true: a chain ends at the first frame that has none, but
 * for Go's changes of stack (goroutine.h). It is whole if it ends at a root, which is a frame that
 * no thread returns from. Each root is printed once, as {"root": ADDRESS}, so that gdb's stacks can
 * be judged by the same measure.
 */
#pragma once

#include "truth/tracee.h"

#define SNAPSHOT_PAGE_BYTES 4096

struct snapshot_page {
	uint64_t addr;
	unsigned char bytes[SNAPSHOT_PAGE_BYTES];
};

/* Memory of a stopped thread, kept for gdb to look at later. */
typedef VEC(struct snapshot_page) snapshot;

struct oracle;

/* NULL if the process has ended. */
struct oracle *oracle_new(pid_t pid);
void oracle_free(struct oracle *oracle);

/*
 * Appends the thread's frames to `chain`. An empty `memory` gets the pages that were read and those
 * above the stack pointer; it may be NULL.
 */
void oracle_walk(struct oracle *oracle, const struct tracee *tracee, struct chain *chain,
		 snapshot *memory);

/* The mapped files, as a JSON array of [path, start, end, bias]. It holds until the next walk. */
const char *oracle_files(const struct oracle *oracle);

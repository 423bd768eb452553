/*
 * Where instructions are read from: an ELF file, by its addresses, or a process's memory.
 *
 * Generated code exists only in memory. It is fetched a page at a time, and the pages are kept, so
 * that the last samples of a process can still be walked once it has ended. A runtime may rewrite
 * its code, so each source says how old a page may be.
 */
#pragma once

#include "base/container/cache.h"
#include "object/elf_file.h"
#include "object/fde_table.h"
#include "proc/process.h"

#define CODE_PAGES_BYTES_MAX (8 * MIB)

struct code_source {
	const struct elf_file *file; /* NULL for generated code */
	struct fde_table *fdes;	     /* the file's, to tell what has tables; may be NULL */

	const struct process *process;
	struct cache *pages; /* of all processes; the caller sets its bounds */
	uint64_t time_ns;    /* of the sample */
	uint64_t max_age_ns; /* a page that was fetched for a sample older than this is fetched anew
			      */
};

/*
 * The bytes from an address on: at least a whole instruction, unless the code ends there. Empty if
 * there are none. For generated code they hold until other pages have pushed theirs out.
 */
struct cursor code_source_at(const struct code_source *source, uint64_t addr);

/* Copies the `size` bytes that end at an address, at most 64. Zeros stand for any that it lacks. */
void code_source_before(const struct code_source *source, uint64_t addr, void *bytes, size_t size);

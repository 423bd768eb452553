/*
 * Finds the symbol table of a kernel or module that a profile names: in --kallsyms, in the running
 * kernel if that is the same build, or in the cache. One thread owns it.
 */
#pragma once

#include "symbols/kernel.h"
#include "symbols/kernel/debug.h"

/* Set `sources`, and leave the rest zero. */
struct kernel_tables {
	const struct symbol_sources *sources;
	struct ksym_table *given;
	struct kernel_symbols *running;
};

/* Reads --kallsyms, if there is one. */
int kernel_tables_load_given(struct kernel_tables *tables, struct error *err);

/*
 * These two make a table of the one build, which the caller frees; NULL if there is none.
 * `kernel_id` is that of the kernel that had the module loaded; it may be missing.
 */
struct ksym_table *kernel_tables_find(struct kernel_tables *tables,
				      const struct kernel_build *build,
				      const struct build_id *kernel_id);
struct ksym_table *kernel_tables_find_running(struct kernel_tables *tables,
					      const struct kernel_build *build,
					      const struct build_id *kernel_id);

void kernel_tables_free(struct kernel_tables *tables);

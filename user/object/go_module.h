/*
 * Finds runtime.moduledata in a Go program. Since Go 1.18 the function table holds offsets, and the
 * addresses that they count from are in that struct. A stripped program has no symbol for it, so it
 * is recognised by its pointer to the table.
 */
#pragma once

#include "object/go_table.h"

/* Sets `text_vaddr` and `funcdata_vaddr` of the table that lies at `table_vaddr`, if it can. */
void go_module_find_bases(struct go_table *table, uint64_t table_vaddr, uint64_t table_bytes);

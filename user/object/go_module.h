/* The Go runtime's record of a module, which holds the addresses that its table counts from. */
#pragma once

#include "object/go_table.h"

/* Sets `text_vaddr` and `funcdata_vaddr` of the table that lies at `table_vaddr`, if it can. */
void go_module_find_bases(struct go_table *table, uint64_t table_vaddr, uint64_t table_bytes);

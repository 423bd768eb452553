/* Unwind rules from Go's function table. */
#pragma once

#include "object/go_table.h"
#include "unwind/rules/rule.h"

/* False if the address is not Go code, or is Go code that is better known by its bytes. */
bool go_rule_at(const struct go_table *table, uint64_t elf_vaddr, struct rule_span *span);

/*
 * Unwind rules from Go's function table, which gives the size of the frame at each address and
 * which stripping leaves in place.
 *
 * A few of the runtime's functions start a stack or switch to another. They are known by name, and
 * get the special rules that walk/unwind_go.h follows.
 */
#pragma once

#include "object/go_table.h"
#include "unwind/rules/rule.h"

/* False if the address is not Go code, or is Go code that is better known by its bytes. */
bool go_rule_at(const struct go_table *table, uint64_t elf_vaddr, struct rule_span *span);

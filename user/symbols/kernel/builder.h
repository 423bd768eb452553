/*
 * Makes a table (table.h) from kallsyms' lines. Those come partly sorted, have no sizes, and mix
 * code with data and aliases. Add every symbol, of whatever kind, and then finish: that sorts them,
 * ends each function at the next symbol, and picks the most public of the names at each address.
 */
#pragma once

#include "symbols/kernel/identity.h"

#define KSYM_MAX_SYMBOLS (4 * MIB)

/* Zeroed is empty. */
struct ksym_builder {
	VEC(struct raw_symbol) symbols;
	kernel_module_vec modules;
	VEC(char) names;
	uint32_t last_module;
	uint64_t stext, etext;
	size_t added_count;
	size_t code_count, hidden_count; /* code symbols with an address; with zero in its place */
};

/*
 * `type` is nm's letter, `name_len` is below KERNEL_NAME_BYTES, and `module_name` is NULL for the
 * core. Symbols that are not code only end the one before them. 0, -ENOMEM, or -E2BIG past a limit.
 */
int ksym_builder_add(struct ksym_builder *builder, uint64_t addr, char type, const char *name,
		     size_t name_len, const char *module_name);

/*
 * Needs a `code_count` above zero, and leaves the builder fit only for freeing. `identity` and
 * `loaded` give build IDs and bases, and may be NULL; a module that is not in `loaded` starts at
 * the page of its first code.
 */
int ksym_builder_finish(struct ksym_builder *builder, const struct kernel_identity *identity,
			const kernel_module_vec *loaded, struct ksym_table **table);

void ksym_builder_free(struct ksym_builder *builder);

/*
 * Code that the kernel generates as it runs: BPF programs, and BPF's and ftrace's trampolines. It
 * comes and goes too often for the immutable table, so it has a sorted list of its own. The list is
 * filled from the bpf() system call and from kallsyms, and kept current by PERF_RECORD_KSYMBOL.
 */
#pragma once

#include "base/container/vec.h"
#include "symbols/kernel/table.h"

#define GENERATED_MAX_SYMBOLS (256 * KIB)

struct generated_symbol {
	uint64_t start, end;
	uint64_t since_ns; /* monotonic; 0 if not known */
	char *name;
};

/* Sorted, and without overlap. Zeroed is empty. */
typedef VEC(struct generated_symbol) generated_vec;

/* Replaces all that it overlaps. 0, -ENOMEM, or -E2BIG past the limit. */
int generated_add(generated_vec *code, uint64_t start, uint32_t size_bytes, const char *name,
		  uint64_t since_ns);

/* Removes all that overlaps the range. */
void generated_remove(generated_vec *code, uint64_t start, uint32_t size_bytes);

const struct generated_symbol *generated_find(const generated_vec *code, uint64_t addr);

/* Adds the loaded BPF programs, under the names that kallsyms has. It takes CAP_SYS_ADMIN. */
int generated_add_bpf_programs(generated_vec *code);

/* Adds the generated code of a table that has just been read, where the list has nothing yet. */
int generated_add_table(generated_vec *code, const struct ksym_table *table, bool with_programs);

/* "bpf", or kallsyms' name for ftrace's or kprobes' pages. */
const char *generated_module(const struct generated_symbol *symbol);

void generated_free(generated_vec *code);

/*
 * The function table that Go's linker writes for the runtime, and that stripping leaves in place:
 * bounds, names, frame sizes, lines and inlined calls. It reads the layouts of Go 1.2 and later
 * (inlined calls from 1.16), in place: opening it costs no memory. Strings point into the file.
 */
#pragma once

#include "object/elf_file.h"

enum go_layout {
	GO_LAYOUT_1_2,
	GO_LAYOUT_1_16,
	GO_LAYOUT_1_18,
	GO_LAYOUT_1_20,
};

struct go_table {
	const struct elf_file *file;
	enum go_layout layout;
	uint8_t word_bytes, instruction_bytes;
	uint64_t function_count;
	uint64_t text_vaddr;	 /* what functions' addresses count from */
	uint64_t funcdata_vaddr; /* what the addresses of their data count from; 0 if not known */
	/* The parts of the table. */
	struct cursor index, functions, names, units, files, values;
};

/* Go 1.17 and later set these. */
enum go_function_flags {
	GO_FUNCTION_TOP_FRAME = 1 << 0,
	GO_FUNCTION_WRITES_SP = 1 << 1,
	GO_FUNCTION_ASSEMBLY = 1 << 2,
};

struct go_function {
	uint64_t start, end; /* ELF addresses; the padding that follows it is included */
	const char *name;
	uint32_t start_line; /* 0 before Go 1.20 */
	uint8_t flags;

	/* Positions of its tables of values, and of its compilation unit. */
	uint32_t sp_values, file_values, line_values, unit;
	uint32_t pcdata_count, funcdata_count;
	uint64_t pcdata_pos;
};

/* A function or an inlined call, with its source line. */
struct go_call {
	const char *name;
	const char *file;    /* "" if not known */
	uint32_t line;	     /* 0 if not known */
	uint32_t start_line; /* of the function; 0 before Go 1.20 */
};

/* False if the file has none. `file` must outlive the table, which needs no closing. */
bool go_table_open(const struct elf_file *file, struct go_table *table);

/* The functions in order, up to `function_count`. False for one that is damaged. */
bool go_table_at(const struct go_table *table, uint64_t index, struct go_function *function);

/* Whether an address lies between the start of the first function and the end of the last. */
bool go_table_spans(const struct go_table *table, uint64_t elf_vaddr);

/* False for an address that is not Go code, such as the C code of a program that uses cgo. */
bool go_table_find(const struct go_table *table, uint64_t elf_vaddr, struct go_function *function);

/*
 * The calls that are active at an address, innermost first; the last is `function` itself. Returns
 * how many were stored: at least one, since `max` must be.
 */
size_t go_table_calls(const struct go_table *table, const struct go_function *function,
		      uint64_t elf_vaddr, struct go_call *calls, size_t max);

/* A value that holds for a range of a function's code. */
struct go_run {
	uint64_t start, end;
	int32_t value;

	struct cursor rest;
};

/*
 * Goes through one of a function's tables of values, such as `sp_values`, which tells how far the
 * function has moved the stack pointer:
 *
 *	for (run = go_run_before(table, function, values); go_run_next(table, &run);)
 */
struct go_run go_run_before(const struct go_table *table, const struct go_function *function,
			    uint32_t values);
bool go_run_next(const struct go_table *table, struct go_run *run);

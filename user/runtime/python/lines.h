/*
 * Finds an instruction's source line in a code object's table, co_linetable or co_lnotab.
 *
 * The table lists runs of instructions, each with its distance in lines from the run before. Its
 * encoding changed in 3.10 and in 3.11. It is read from its start, so a short copy serves a
 * function's early instructions.
 */
#pragma once

#include "base/io/cursor.h"
#include "wire/python_tables.h"

/*
 * Unless it `is_whole`, `table` is the start of one. False if it ends before the instruction. An
 * instruction that the compiler added, such as a loop's jump, gets the line of the one before it.
 */
bool python_find_line(unsigned int minor, struct cursor *table, bool is_whole,
		      const struct python_frame *frame, uint32_t *line);

/* Finds an instruction's line in a code object's table: co_linetable. */
#pragma once

#include "base/io/cursor.h"
#include "wire/python_tables.h"

/*
 * `table` may be the start of one. False if it ends before the instruction. An instruction that the
 * compiler added, such as a loop's jump, gets the line of the one before it.
 */
bool python_find_line(unsigned int minor, struct cursor *table, const struct python_frame *frame,
		      uint32_t *line);

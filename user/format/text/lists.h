/*
 * The lists that a sheet can hold. Each writes a heading and at most `rows` rows, and returns 0 or
 * -ENOMEM. text.c chooses among them.
 */
#pragma once

#include "format/text/sheet.h"
#include "profile/view/call_tree.h"
#include "profile/view/wait_calls.h"

/* The hottest functions, or the largest changes. */
int list_functions(struct sheet *sheet, size_t rows);

/* The row that list_functions() has for one. */
void list_one_function(struct sheet *sheet, uint32_t function);

/* A function's direct callers, and then its direct callees. */
int list_calls(struct sheet *sheet, uint32_t function, size_t rows);

/* The largest nodes, and of those only the ones with at least `least_share` of the top's total. */
int list_tree(struct sheet *sheet, enum tree_shape shape, uint32_t function, size_t rows,
	      double least_share);

/* Waits, or their wakers. The list is not empty. */
int list_waits(struct sheet *sheet, const struct wait_calls *waits, size_t rows);

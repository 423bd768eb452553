/*
 * Functions with only a name, gathered to be added to a code table in the order of their addresses.
 * In any other order, each addition to a large table would wait for memory several times. Functions
 * that overlap keep their own order, so the result is the same. Zeroed is empty.
 */
#pragma once

#include "base/container/buf.h"
#include "symbols/jit/code_table.h"

struct code_batch {
	VEC(struct batched_code) list;
	struct buf names;
	bool is_unsorted;
};

/* 0 or -ENOMEM. */
int code_batch_add(struct code_batch *batch, uint64_t start, uint64_t size_bytes, const char *name);

/* Whether it is time to flush. A batch grows with its table, so that it visits each part often. */
bool code_batch_is_full(const struct code_batch *batch, const struct code_table *table);

/* Adds them with the times of `model`, and leaves the batch empty. Fails as code_table_add(). */
int code_batch_flush(struct code_batch *batch, struct code_table *table, struct code_spec model);

void code_batch_free(struct code_batch *batch);

/*
 * Turns recordings into rows of ClickHouse's tables, and gathers them for one insert into each.
 *
 * A frame or a stack is stored once, under a hash of its content, and samples refer to that. Most
 * stacks recur in every recording, so the batch remembers which it has sent, and leaves those out.
 *
 * Call batch_add() for each recording, insert `rows`, and call batch_drop_rows(). If the insert
 * fails, batch_free() makes sure that everything is sent again.
 */
#pragma once

#include "store/clickhouse/insert/sent.h"
#include "store/clickhouse/schema.h"

/* Where one recording's rows are. They end where those of the next begin. */
struct batch_entry {
	uint64_t interval_id, start_ns;
	size_t offsets[TABLE_COUNT];
};

struct batch {
	struct buf rows[TABLE_COUNT];
	VEC(struct batch_entry) entries;
	struct sent_ids sent; /* frames and stacks that are in `rows` or in the server */
	uint64_t sent_hour;   /* they are sent again each hour, which also renews their `day` */
};

#define BATCH_INIT ((struct batch){ .sent = SENT_IDS_INIT })

/* After a failure, free the batch. */
int batch_add(struct batch *batch, const struct store_entry *entry, const struct profile *profile);

size_t batch_size_bytes(const struct batch *batch);

/* Takes one recording's rows out of `intervals` or `samples`, if the batch holds it. */
void batch_leave_out(struct batch *batch, enum table_id table, uint64_t interval_id);

/* The server has the rows. */
void batch_drop_rows(struct batch *batch);

/* Also forgets what was sent. Leaves it empty and usable. */
void batch_free(struct batch *batch);

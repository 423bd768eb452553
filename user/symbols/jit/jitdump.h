/* Reads a jitdump file while a runtime adds to it. Linux's tools/perf specifies the format. */
#pragma once

#include "base/container/buf.h"
#include "symbols/jit/code_table.h"

#define JITDUMP_MAX_BYTES (16 * GIB)

/* Zeroed is empty. */
struct jitdump {
	struct code_table table;
	bool is_behind;
	int64_t clock_offset_ns; /* what the writer's time namespace adds; the caller sets it */

	uint64_t read_bytes;
	uint32_t line_bias;
	bool is_timed;

	/* A function's lines come in a record before its own. */
	uint64_t lines_addr;
	VEC(struct code_line) lines;
	struct buf files;
};

/*
 * Reads the whole records that are new, but only about `budget_bytes` of them: `is_behind` tells if
 * more are left. 0, -EBADMSG where it is damaged, -EFBIG or -E2BIG past a limit, or another -errno.
 */
int jitdump_update(struct jitdump *dump, int fd, size_t budget_bytes, uint64_t now_ns);

void jitdump_free(struct jitdump *dump);

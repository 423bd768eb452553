/*
 * The one way to read a target's memory.
 *
 * A walk reads a blocked thread's stack, and a runtime reads its own structures, some time after
 * the sample. Each process carries the reader that serves those reads: the kernel in a live run, or
 * what a replay recorded. Callers use process_read_memory() (process.h) and never see which.
 */
#pragma once

#include "base/macros.h"

struct process;

struct memory_reader {
	/* 0, or -EFAULT unless all of it could be read. Any thread may call it. */
	int (*read)(void *ctx, const struct process *process, uint64_t runtime_addr, void *data,
		    size_t size);
	void *ctx;
};

/* Reads a running process without stopping it. */
extern const struct memory_reader memory_reader_live;

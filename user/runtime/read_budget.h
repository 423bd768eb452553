/*
 * How much more may be read of one process. Damaged structures can ask for much work at every
 * frame, which must not keep kprof from other processes. Time is that of the samples.
 */
#pragma once

#include "proc/process.h"

#define READ_BUDGET_BYTES (256 * MIB)
#define READ_BUDGET_BYTES_PER_MS (128 * KIB)
#define READ_COST_BYTES 512 /* of the system call itself */

/* Zeroed, it is full. */
struct read_budget {
	uint64_t spent_bytes;
	uint64_t time_ns; /* up to which it has been refilled */
};

void read_budget_refill(struct read_budget *budget, uint64_t time_ns);

/* For a read, or for work that costs as much. Once it has failed, it does so until a refill. */
bool read_budget_spend(struct read_budget *budget, uint64_t bytes);

/* A borrowed view of a process, whose memory cannot be read past a budget. */
struct metered_process {
	struct process process;
	struct memory_reader reader;
	const struct memory_reader *unmetered;
	struct read_budget *budget;
};

void metered_process_init(struct metered_process *metered, const struct process *process,
			  struct read_budget *budget);

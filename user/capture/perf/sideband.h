/*
 * The side band: what perf tells of mappings, processes and kernel symbols, for the host
 * or for some tasks.
 *
 * Each CPU has a buffer of its own. sideband_read() parses one into a struct sideband, which
 * collects the events of all CPUs, and sideband_take() gives them back in time order.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/clock.h"
#include "base/container/vec.h"

/* A sample is stamped a little before it can be read, so younger side-band events wait. */
#define SIDE_HOLD_BACK_NS (250 * NS_PER_US)

enum side_kind {
	SIDE_MMAP,
	SIDE_FORK, /* of a process, not a thread */
	SIDE_EXEC,
	SIDE_THREAD, /* a new one; this and the next come only with `tells_of_threads` */
	SIDE_NAME,   /* a thread's new name */
	SIDE_EXIT,   /* of any thread */
	SIDE_KSYMBOL,
	SIDE_THROTTLED,
	SIDE_LOST, /* events from this time on may be missing */
};

struct side_event {
	uint64_t time_ns;
	uint64_t order; /* of reading, which settles equal times */
	enum side_kind kind;
	uint32_t pid, tid, parent_pid, parent_tid;
	uint64_t addr, size, file_off;
	uint64_t device, inode, generation;
	bool removed; /* a kernel symbol */
	char name[];
};

/* One CPU's buffer. */
struct side_ring {
	struct perf_event_mmap_page *control; /* NULL if it has none */
	uint64_t last_ns;		      /* of its last event */
	bool overflowed; /* SIDE_LOST was added; perf's own record of it is yet to come */
};

/* Zeroed is empty. */
struct sideband {
	bool tells_of_threads;
	VEC(struct side_event *) events;
	size_t first; /* those before it have been taken */
	uint64_t count;
	bool is_unsorted;
	bool dropped; /* one could not be kept for want of memory */
};

/* Sets what an event's attributes need for its buffer to be read here. */
void sideband_describe(struct perf_event_attr *attr, uint32_t buffer_bytes);

/* For any event that writes to the same buffer: its records end with their time, on BPF's clock. */
void sideband_describe_times(struct perf_event_attr *attr);

/* Takes in all that the buffer holds. */
void sideband_read(struct sideband *sideband, struct side_ring *ring);

void sideband_add_loss(struct sideband *sideband, uint64_t time_ns);

/* The oldest event, if it is no later than `time_ns`; else NULL. The caller frees it. */
struct side_event *sideband_take(struct sideband *sideband, uint64_t time_ns);

typedef void side_visit_fn(void *ctx, const struct side_event *event);

/* Visits one process's events that are yet to be taken. */
void sideband_visit(const struct sideband *sideband, uint32_t pid, side_visit_fn *visit, void *ctx);

static inline bool sideband_is_empty(const struct sideband *sideband)
{
	return sideband->first == sideband->events.len;
}

void sideband_free(struct sideband *sideband);

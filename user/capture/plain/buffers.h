/*
 * The kernel's buffers of a capture without BPF: on each CPU one for samples, and one for the side
 * band, so that a flood of samples costs no record of a mapping.
 *
 * Each belongs to an idle event on kprof itself, and so outlives the tasks whose events write to
 * it. A user without privileges may lock only so much memory, and the buffers shrink until they
 * fit.
 */
#pragma once

#include "base/error.h"
#include "base/io/cursor.h"
#include "base/text/parse.h"
#include "capture/perf/sideband.h"

struct cpu_buffers {
	uint32_t cpu;
	int samples_fd, side_fd; /* for PERF_EVENT_IOC_SET_OUTPUT */
	struct perf_event_mmap_page *samples;
	struct side_ring side;
	uint64_t head; /* of `samples`, at the last plain_buffers_look() */
};

/* Zeroed is closed. */
struct plain_buffers {
	VEC(struct cpu_buffers) cpus;
	uint32_t sample_bytes, side_bytes; /* of each buffer */
	VEC(struct cpu_buffers *) unread;  /* those that had records at the last look */
	unsigned char *joined;		   /* room for a record that wraps around */
};

struct plain_buffer_wishes {
	uint64_t sample_bytes; /* for each CPU */
	bool wakes_at_side_event;
	int epoll_fd; /* hears when they should be read */
};

int plain_buffers_open(struct plain_buffers *buffers, const u32_vec *cpus,
		       struct plain_buffer_wishes wishes, struct error *err);
void plain_buffers_close(struct plain_buffers *buffers);

void plain_buffers_read_side(struct plain_buffers *buffers, struct sideband *sideband);

/* One of the sample buffers' records. It holds until plain_buffers_drop(). */
struct plain_record {
	struct cpu_buffers *from;
	struct perf_event_header header;
	struct cursor body;
};

/* Notes which records have arrived. Only those are given by plain_buffers_peek(). */
void plain_buffers_look(struct plain_buffers *buffers);

/* The oldest sample that is no later than `limit_ns`. Other records come as soon as they can. */
bool plain_buffers_peek(struct plain_buffers *buffers, uint64_t limit_ns,
			struct plain_record *record);
void plain_buffers_drop(const struct plain_record *record);

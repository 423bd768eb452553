/*
 * The perf events of a capture without BPF.
 *
 * With no program to filter samples, the kernel must be told whom to sample. A whole host or a
 * cgroup gets events on each CPU. A process gets them on each of its threads, once for each CPU,
 * since the kernel allows inherited events no buffer otherwise. New threads and children inherit
 * them. One such set of events is an *attachment*. For a target that perf cannot follow, the whole
 * host is sampled (recorder/task_filter.h).
 *
 * A thread that starts while its process is being attached may inherit some of its parent's events,
 * and then gets its own too. So threads are listed until none is new, and of a thread's attachments
 * only the latest, which is whole, counts.
 */
#pragma once

#include "base/container/cache.h"
#include "base/container/hashmap.h"
#include "capture/plain/buffers.h"
#include "capture/plain/sample.h"
#include "capture/plan.h"

enum plain_role {
	PLAIN_SAMPLER,
	PLAIN_SIDE_BAND,
	PLAIN_CPU_TIME,
};

struct plain_event {
	uint64_t id;	 /* the kernel numbers events in the order of their opening */
	uint64_t weight; /* of a sample; 0 if the sample has it */
	int fd;
	uint32_t attachment;
	uint8_t role, source;
};

/* The first five are borrowed or copied, and set before plain_events_init(). */
struct plain_events {
	const struct capture_plan *plan;
	const struct capture_target *target;
	const struct plain_buffers *buffers;
	int proc_fd;
	struct sample_form form; /* but for `has_period`; the kernel may lack `has_cgroup` */

	bool counts_lost;    /* the kernel has PERF_FORMAT_LOST */
	bool skips_children; /* only threads inherit events, which needs Linux 5.13 */
	VEC(struct plain_event) all;
	uint32_t attachments;
	struct hashmap attached_tids;
	struct cache latest_attachments; /* by TID: the latest that has sampled the thread */
};

/* Asks the kernel what its events can tell. */
void plain_events_init(struct plain_events *events);
void plain_events_close(struct plain_events *events);

/* Each of these opens events whose samplers are off. `cgroup_fd` is negative for the whole host. */
int plain_events_add_host(struct plain_events *events, int cgroup_fd, struct error *err);

/* Unless it `is_sampled`, only the side band follows it. A thread is attached only the first time.
 */
int plain_events_add_process(struct plain_events *events, uint32_t pid, bool is_sampled,
			     struct error *err);

/* Samplers for one thread alone, unless its process has been added. */
int plain_events_add_thread(struct plain_events *events, uint32_t tid, struct error *err);

/* Turns on the samplers whose SOURCE_BIT() is in `mask`, and the others off. */
void plain_events_enable(struct plain_events *events, uint32_t mask);

/* The event of a sample. NULL if the sample is the double of another attachment's. */
const struct plain_event *plain_events_claim(struct plain_events *events,
					     const struct sample_head *head);

/* The TID now means another task. */
void plain_events_forget(struct plain_events *events, uint32_t tid);

/* Of all tasks that have had the events. -ENOTSUP where that is more than the target. */
int plain_events_read_cpu(const struct plain_events *events, uint64_t *cpu_ns);

/* The samples that met a full buffer; 0 before Linux 6.0, which tells only through the buffer. */
uint64_t plain_events_count_lost(const struct plain_events *events);

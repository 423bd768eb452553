/*
 * A capture: the source of everything that a recording hears from the kernel.
 *
 * It merges the records (wire/records.h) and perf's side band (mmap, fork, exec, exit) into one
 * stream in time order, and hands each to a handler. How the records are obtained is hidden behind
 * `struct capture_ops`: by BPF programs (capture/bpf), by perf alone (capture/plain), or from a
 * test's replay. The recorder is given a `struct capture_method` and knows no more.
 *
 * The calls come in this order: the method's open(), capture_add_process() for any further targets,
 * capture_start(), then capture_wait() and capture_read() in turn, capture_stop(), capture_close().
 * One thread at a time makes them, except where a call says otherwise.
 */
#pragma once

#include "base/clock.h"
#include "capture/perf/sideband.h"
#include "capture/plan.h"
#include "capture/probing.h"
#include "wire/heap.h"

/* Called from capture_read(), _flush() and _stop(). A record is valid only during the call. */
struct capture_handlers {
	void (*record)(void *ctx, const struct record_header *record);
	void (*side)(void *ctx, const struct side_event *event);
	/*
	 * Returns once all records so far have been processed. It is for a capture that can hold
	 * its records back, and so need lose none; the kernel's buffers would overflow meanwhile.
	 */
	void (*catch_up)(void *ctx);
	void *ctx;
	/* Completes a sample that has only its task's IDs, before it goes to record(). */
	void (*identify)(void *ctx, struct sample_record *sample);
	/* Whether a task is a target, for a capture that has to sample more than those. */
	bool (*selects)(void *ctx, uint32_t pid, uint32_t tid, uint64_t time_ns);
};

/* What a capture is opened with. Everything is borrowed until it is closed. */
struct capture_request {
	const struct capture_options *options;
	struct capture_setup setup;
	struct capture_handlers handlers;
	const struct clock *clock; /* the one that the records' times are on */
};

/* An implementation embeds this in its own state. */
struct capture {
	const struct capture_ops *ops;
	struct capture_plan plan; /* fixed once it is open, as is the next */
	const struct bpf_tables *tables;
};

/* One way to capture. */
struct capture_method {
	/* The named processes and threads are targets when it returns, but nothing is sampled. */
	int (*open)(const struct capture_method *method, const struct capture_request *request,
		    struct capture **capture, struct error *err);
};

/* Each is described at its function below. */
struct capture_ops {
	void (*add_process)(struct capture *capture, uint32_t pid);
	int (*watch)(struct capture *capture, int fd);
	int (*start)(struct capture *capture, struct error *err);
	int (*use_sources)(struct capture *capture, uint32_t mask, struct error *err);
	void (*wait)(struct capture *capture, uint64_t timeout_ns);
	uint64_t (*read)(struct capture *capture);
	void (*flush)(struct capture *capture);
	void (*stop)(struct capture *capture);
	void (*close)(struct capture *capture);
	void (*look_ahead)(struct capture *capture, uint32_t pid, side_visit_fn *visit, void *ctx);
	bool (*wants)(const struct capture *capture, uint32_t pid);
	int (*read_target_cpu)(struct capture *capture, uint64_t *cpu_ns);
	int (*read_counters)(const struct capture *capture, struct counters *counters);
	bool (*wait_lasts)(const struct capture *capture, const struct sample_record *sample);

	/* These are called only if the plan has uprobes. */
	void (*read_probing)(const struct capture *capture, struct probing_report *report);
	bool (*block_lives)(const struct capture *capture, const struct heap_block *block,
			    uint64_t time_ns);
	void (*forget_block)(const struct capture *capture, const struct heap_block *block);
};

/* Makes a running process a target, as if it had been named by its PID. */
static inline void capture_add_process(struct capture *capture, uint32_t pid)
{
	capture->ops->add_process(capture, pid);
}

/* Has capture_wait() return when `fd` becomes readable. */
static inline int capture_watch(struct capture *capture, int fd)
{
	return capture->ops->watch(capture, fd);
}

/* Sampling has begun when it returns. */
static inline int capture_start(struct capture *capture, struct error *err)
{
	return capture->ops->start(capture, err);
}

/*
 * Attaches those of the plan's sources whose SOURCE_BIT() is in `mask`, and detaches the others.
 * All are attached at the start, and uprobes stay so. It may hand over records.
 */
static inline int capture_use_sources(struct capture *capture, uint32_t mask, struct error *err)
{
	return capture->ops->use_sources(capture, mask, err);
}

/* Sleeps until there are records that should not wait, a watched descriptor is ready, or timeout.
 */
static inline void capture_wait(struct capture *capture, uint64_t timeout_ns)
{
	capture->ops->wait(capture, timeout_ns);
}

/* Hands over the records that have arrived. Returns the time up to which the stream is complete. */
static inline uint64_t capture_read(struct capture *capture)
{
	return capture->ops->read(capture);
}

/* The same, and it also reports the time so far of the waits that still last. */
static inline void capture_flush(struct capture *capture)
{
	capture->ops->flush(capture);
}

/* Ends sampling, and hands over the last records. Only calls that read no records may follow. */
static inline void capture_stop(struct capture *capture)
{
	capture->ops->stop(capture);
}

static inline void capture_close(struct capture *capture)
{
	if (capture)
		capture->ops->close(capture);
}

/*
 * Visits the side-band events of one process that have happened but are yet to be handed over. Call
 * it right after reading the process from /proc, which already shows their effects.
 */
static inline void capture_look_ahead(struct capture *capture, uint32_t pid, side_visit_fn *visit,
				      void *ctx)
{
	capture->ops->look_ahead(capture, pid, visit, ctx);
}

/* Whether a process is likely to be sampled. The side band tells of every process on the host. */
static inline bool capture_wants(const struct capture *capture, uint32_t pid)
{
	return capture->ops->wants(capture, pid);
}

/* The same for a new child. The side band tells of a fork before the child is made a target. */
static inline bool capture_wants_child(const struct capture *capture, uint32_t parent_pid,
				       uint32_t pid)
{
	return capture_wants(capture, pid) ||
	       (capture->plan.settings.children && capture_wants(capture, parent_pid));
}

/* The CPU time so far of the targets that were given by PID or TID, and of their descendants. */
static inline int capture_read_target_cpu(struct capture *capture, uint64_t *cpu_ns)
{
	return capture->ops->read_target_cpu(capture, cpu_ns);
}

/* Any thread may call the rest. */

static inline const struct capture_plan *capture_get_plan(const struct capture *capture)
{
	return &capture->plan;
}

/* Totals since the start, over all CPUs. */
static inline int capture_read_counters(const struct capture *capture, struct counters *counters)
{
	return capture->ops->read_counters(capture, counters);
}

/* Whether the thread is still in the wait that `sample` shows, so that its stack is unchanged. */
static inline bool capture_wait_lasts(const struct capture *capture,
				      const struct sample_record *sample)
{
	return capture->ops->wait_lasts(capture, sample);
}

/* All zeros in a run without uprobes. */
static inline void capture_read_probing(const struct capture *capture,
					struct probing_report *report)
{
	*report = (struct probing_report){ 0 };
	if (capture->plan.has_uprobes)
		capture->ops->read_probing(capture, report);
}

/*
 * Whether the block that was sampled at `time_ns` is known not to have been freed. For a mapping,
 * that only means that every RECORD_UNMAP of its process was made.
 */
static inline bool capture_block_lives(const struct capture *capture,
				       const struct heap_block *block, uint64_t time_ns)
{
	return capture->ops->block_lives(capture, block, time_ns);
}

/* Stops following a block, to make room for others. */
static inline void capture_forget_block(const struct capture *capture,
					const struct heap_block *block)
{
	capture->ops->forget_block(capture, block);
}

/* What the BPF programs read (capture/bpf/tables.h). NULL if this capture runs none. */
static inline const struct bpf_tables *capture_tables(const struct capture *capture)
{
	return capture->tables;
}

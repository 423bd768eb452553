/*
 * Samples and the side band of one target, as a single stream in time order. One thread owns a
 * capture, but for the calls that say otherwise.
 */
#pragma once

#include "capture/perf/sideband.h"
#include "capture/plan.h"

/* What they are given holds only during the call. */
struct capture_handlers {
	void (*record)(void *ctx, const struct record_header *record);
	void (*side)(void *ctx, const struct side_event *event);
	void *ctx;
};

struct capture;

/* Sampling has begun when it returns. `options` is borrowed. */
int capture_open(const struct capture_options *options, const struct capture_setup *setup,
		 const struct capture_handlers *handlers, struct capture **capture,
		 struct error *err);
void capture_close(struct capture *capture);

/* These four may be called by any thread. */
const struct capture_plan *capture_get_plan(const struct capture *capture);
int capture_map_fd(const struct capture *capture, const char *name);
int capture_read_counters(const struct capture *capture, struct counters *counters);
bool capture_wait_lasts(const struct capture *capture, const struct sample_record *sample);

/* Has capture_wait() return when `fd` becomes readable. */
int capture_watch(struct capture *capture, int fd);

/* Sleeps until BPF asks for haste, a buffer fills, a watched descriptor is ready, or time is up. */
void capture_wait(struct capture *capture, uint64_t timeout_ns);

/* Hands over what has come. Returns the time up to which the stream is complete. */
uint64_t capture_read(struct capture *capture);

/* The same, and it also reports the waits that still last, up to now. */
void capture_flush(struct capture *capture);

/* Ends sampling, and hands over the rest. Only calls that read no stream may follow. */
void capture_stop(struct capture *capture);

/* For a handler: visits the side-band events that have happened, but are yet to be handed over. */
void capture_look_ahead(struct capture *capture,
			void (*visit)(void *ctx, const struct side_event *event), void *ctx);

/* Whether a process's mappings are likely to be needed. The side band tells of every process. */
bool capture_wants(const struct capture *capture, uint32_t pid);

/* The same for a process that has just been forked. */
bool capture_wants_child(const struct capture *capture, uint32_t parent_pid, uint32_t pid);

/* The CPU time of the processes and threads that were named, and of their descendants. */
int capture_read_target_cpu(struct capture *capture, uint64_t *cpu_ns);

/*
 * The drain: the thread that owns the capture, and empties its buffers before they overflow.
 *
 * It keeps the table of processes up to date, opens their files while they live, and queues each
 * sample for the worker together with its process as it was then. It parses no file, but opening
 * one can block, as on a network's file system; the capture then counts what it had to drop.
 * Other threads reach it by a request, drain_flush() or drain_stop(), and wait for the answer.
 */
#pragma once

#include "profile/health.h"
#include "recorder/queue.h"
#include "recorder/target.h"

struct drain;

/* Sampling has begun when it returns. `options` and `target` are borrowed. */
int drain_start(const struct capture_method *method, const struct capture_options *options,
		const struct capture_setup *setup, const struct target *target,
		struct drain **drain, struct error *err);
void drain_free(struct drain *drain);

/* Any thread may call the rest. */
const struct capture *drain_capture(const struct drain *drain);
struct queue *drain_queue(const struct drain *drain);

/* Readable once the target has ended. */
int drain_ended_fd(const struct drain *drain);

/* Samples that did not reach the queue, though they reached the thread. */
uint64_t drain_count_dropped(const struct drain *drain);

/* Publishes everything up to now, and adds what was counted since the last call to `health`. */
void drain_flush(struct drain *drain, struct health *health);

/* Ends sampling, and publishes the rest. A later drain_flush() gives the last counts. */
void drain_stop(struct drain *drain);

/*
 * The thread that empties the kernel's buffers. It keeps the table of processes, opens their files,
 * and queues each sample with its process as it was then. It does nothing slow.
 */
#pragma once

#include "profile/health.h"
#include "recorder/queue.h"
#include "recorder/target.h"

struct drain;

/* Sampling has begun when it returns. `options` and `target` are borrowed. */
int drain_start(const struct capture_options *options, const struct capture_setup *setup,
		const struct target *target, struct drain **drain, struct error *err);
void drain_free(struct drain *drain);

/* Any thread may call the rest, but only one at a time the last two. */
const struct capture *drain_capture(const struct drain *drain);
struct queue *drain_queue(const struct drain *drain);
int drain_ended_fd(const struct drain *drain);

/* Samples that did not reach the queue, though they reached the thread. */
uint64_t drain_count_dropped(const struct drain *drain);

/* Publishes everything up to now, and adds what was counted since the last call to `health`. */
void drain_flush(struct drain *drain, struct health *health);

void drain_stop(struct drain *drain);

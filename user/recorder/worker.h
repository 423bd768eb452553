/* The thread that empties the queue: it finishes each sample's walk, and counts it in a tally. */
#pragma once

#include "capture/capture.h"
#include "recorder/queue.h"
#include "recorder/recorder.h"
#include "recorder/tally.h"

/* All borrowed. */
struct worker_setup {
	const struct recorder_options *options;
	const struct capture *capture;
	struct queue *queue;
	struct kernel_symbols *kernel;
	int proc_fd;
};

struct worker;

int worker_start(const struct worker_setup *setup, struct worker **worker, struct error *err);
void worker_free(struct worker *worker);

/* Samples are lost while the tally is larger than this. Any thread may call it. */
void worker_set_room(struct worker *worker, uint64_t size_bytes);

/* Samples that reached the worker and were lost there. Any thread may call it. */
uint64_t worker_count_dropped(const struct worker *worker);

/* Finishes all that the queue has published, hands the tally over, and starts another. */
int worker_cut(struct worker *worker, struct tally **tally);

/*
 * Does the slow upkeep of JIT names on the caller's thread. Returns how many files are open only
 * until their frames are named, which a cut would close.
 */
size_t worker_tend(struct worker *worker);

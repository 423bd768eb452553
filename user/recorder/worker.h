/*
 * The worker: the thread that empties the queue, finishes each sample's walk, and counts it.
 *
 * Only this thread touches the unwinder, the waits and the tallies that are being filled, so none
 * of them has a lock. Other threads send it a message and wait for the answer; it first finishes
 * all that the queue has published. Each subscriber has an output with a tally of its own. A sample
 * is walked once and counted in each, so that subscribers never wait for each other's names.
 */
#pragma once

#include "capture/capture.h"
#include "recorder/count/leaks.h"
#include "recorder/count/tally.h"
#include "recorder/queue.h"
#include "recorder/recorder.h"

/* All borrowed. */
struct worker_setup {
	const struct recorder_options *options;
	const struct system *system;
	const struct capture *capture;
	struct queue *queue;
	struct kernel_symbols *kernel;
};

/* Where one subscriber's samples are counted. It must stay in place while it has a tally. */
struct worker_output {
	_Atomic(uint64_t) room_bytes; /* samples are lost while the tally is this large */
	enum cause full_cause;	      /* which they are then counted under */

	/* The worker's own; they start as NULL. */
	struct tally *tally;
	struct worker_output *next;
};

struct worker;

int worker_new(const struct worker_setup *setup, struct worker **worker);

/* Starts the thread. `output` takes over `tally`, even on failure, and gets every sample. */
int worker_start(struct worker *worker, struct worker_output *output, struct tally *tally,
		 struct error *err);

/* Also frees the tally of each output. */
void worker_free(struct worker *worker);

/* Any thread may call the rest. */

/* An empty tally to give to the worker; NULL if out of memory. */
struct tally *worker_new_tally(const struct worker *worker);

/* Samples that reached the worker and were counted in no tally. */
uint64_t worker_count_dropped(const struct worker *worker);

/*
 * The cut: the output counts in `next` from now on, and the caller gets the tally that it had. So a
 * new output is added, and gives NULL; with NULL for `next`, an output is removed. It cannot fail.
 */
struct tally *worker_cut(struct worker *worker, struct worker_output *output, struct tally *next);

/*
 * For --leaks (ledger.h): the stacks of blocks are counted in `next` from now on, and the caller
 * gets the tally that had them. The first call gives NULL, and comes before worker_start().
 */
struct tally *worker_cut_ledger(struct worker *worker, struct tally *next);

/* Visits the blocks that still live, on the worker's thread. Their tallies must have been cut. */
void worker_visit_leaks(struct worker *worker, void (*visit)(void *ctx, const struct leak *leak),
			void *ctx);

/*
 * Does the slow upkeep of JIT names on the caller's thread. Returns how many files are open only
 * until their frames are named; 0 if that cannot be above `files_max`. With nothing to do, it does
 * not wake the worker.
 */
size_t worker_tend(struct worker *worker, size_t files_max);

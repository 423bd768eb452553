/*
 * The runtimes of a recording: what the rest of kprof calls, whatever the language.
 *
 * For each sample, runtimes_find() gives the process's runtimes, runtimes_guide() lets them take
 * part in the native walk, and runtimes_name() gives the frames that they name. It never talks to
 * BPF: steering/steering.h reads from the instances what BPF has to be told. One thread owns it.
 */
#pragma once

#include "runtime/finder.h"

#define RUNTIMES_PROCESSES_MAX 32768 /* one that is forgotten is looked at again */

struct runtimes_options {
	const struct runtime *const *table; /* runtime_table, or a test's */
	bool reads_frames;		    /* else runtimes are only told apart, for perf maps */
	uint32_t max_depth;		    /* of native and named frames together */
};

struct runtimes;

/* NULL if out of memory. */
struct runtimes *runtimes_new(const struct runtimes_options *options);
void runtimes_free(struct runtimes *runtimes);
DEFINE_CLEANUP(struct runtimes *, runtimes_free);

/* They hold until the next call of this or of runtimes_forget(). NULL if out of memory. */
struct process_runtimes *runtimes_find(struct runtimes *runtimes, const struct process *process,
				       uint64_t time_ns);

/* Fills in the runtimes' members of a walk's guide. */
void runtimes_guide(const struct process_runtimes *found, struct unwind_guide *guide);

/*
 * Names what the process's runtimes can of a sample whose native frames are `native`, and shortens
 * those where both together are too deep. A runtime that fails gives no frames, and a note. The
 * frames and their text hold until the next call.
 */
void runtimes_name(struct runtimes *runtimes, struct process_runtimes *found,
		   const struct process *process, const struct sample_record *record,
		   struct unwind_result *native, struct runtime_frames *named);

/* The process has ended, or has replaced its program. */
void runtimes_forget(struct runtimes *runtimes, const struct process *process);

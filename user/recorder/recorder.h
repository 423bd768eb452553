/*
 * A recorder samples one target, and hands named profiles to any number of subscribers, each on its
 * own schedule, with no gap in sampling.
 *
 * Two threads of its own, which block all signals, read the capture (drain.h) and count the stacks
 * (worker.h). Naming can be slow, since it reads debug files and may download them. So it runs on
 * the thread that calls recorder_take() or recorder_tend(), with no lock held: other subscribers
 * come, take and go meanwhile. Any thread may call anything between recorder_start() and
 * recorder_free().
 */
#pragma once

#include "capture/capture.h"
#include "proc/system.h"
#include "resolve/resolver.h"
#include "unwind/unwinder.h"

/* A target can make up new stacks for ever. Past this size of profile, samples count as lost. */
#define RECORDER_PROFILE_BYTES_DEFAULT GIB

struct recorder_options {
	const struct capture_method *method;
	const struct system *system; /* NULL for the running machine */
	struct capture_options capture;
	struct resolver_options resolver;
	const char *const *command; /* the arguments of a command that is about to start, or NULL */
	enum unwind_mode unwind;
	uint32_t max_depth;
	/* Of what one subscriber has yet to take; 0 for the default. A memory cgroup may lower it.
	 */
	uint64_t profile_bytes_max;
	bool timeline; /* keep each sample's time */
	bool jvm_attach;
	bool no_interp;	     /* leave interpreters' own frames as they are */
	bool label_cgroup;   /* add LABEL_CGROUP */
	bool no_task_labels; /* no PID, TID or thread, so that like processes share stacks */
};

struct recorder_progress {
	uint64_t samples, lost, elapsed_ns;
	uint64_t needed_percent;       /* as in struct probing_report: --leaks was given up */
	union unseen_free unseen_free; /* the same */
};

struct recorder;
struct subscription;

/*
 * Sampling has begun when it returns, and `first` gets every sample from the start. It raises the
 * process's soft limit on open files, so fork a command to profile before calling it.
 */
int recorder_start(const struct recorder_options *options, struct recorder **recorder,
		   struct subscription **first, struct error *err);

/* A further subscriber, which gets the samples from now on. */
int recorder_subscribe(struct recorder *recorder, struct subscription **subscription,
		       struct error *err);
void recorder_unsubscribe(struct recorder *recorder, struct subscription *subscription);

/*
 * All that the subscriber has not yet taken, named, with its health and description. The caller
 * owns it, and adds the command line. If memory runs out, frames are left unnamed or samples are
 * counted as lost. After a failure the samples are still there for the next call. Leaks go to
 * the first profile that is taken after recorder_stop().
 */
int recorder_take(struct recorder *recorder, struct subscription *subscription,
		  struct profile **profile, struct error *err);

/* Upkeep that may be slow. Call it every 100 ms to 1 s. */
int recorder_tend(struct recorder *recorder, struct error *err);

const struct capture_plan *recorder_get_plan(const struct recorder *recorder);
void recorder_get_progress(struct recorder *recorder, struct recorder_progress *progress);

/* Becomes readable when every process or thread that was named has ended, or the cgroup is gone. */
int recorder_ended_fd(const struct recorder *recorder);

/* Ends sampling. What was sampled can still be taken. */
void recorder_stop(struct recorder *recorder);

/* Also ends every subscription. */
void recorder_free(struct recorder *recorder);
DEFINE_CLEANUP(struct recorder *, recorder_free);

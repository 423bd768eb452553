/*
 * Continuous profiling. The agent keeps one recorder running, and at the end of each interval takes
 * a profile from it, labels that (labeller.h) and adds it to its store
 * (store/directory/directory.h).
 *
 * The store is also the queue for push targets, each of which has a thread (pusher.h). With an
 * address to listen on, the agent serves the store (serve/api.h) and its own routes (routes.h).
 *
 * Call agent_new(), agent_run() and agent_free(), in that order, on one thread.
 */
#pragma once

#include "agent/labeller.h"
#include "recorder/recorder.h"
#include "serve/server.h"
#include "store/directory/directory.h"

#define AGENT_TARGETS_MAX 8

struct agent_options {
	struct recorder_options recorder;
	uint64_t interval_ns;
	struct labeller labeller;

	const char *store; /* the directory's path */
	struct retention retention;
	const char *const *push_urls; /* at most AGENT_TARGETS_MAX */
	size_t push_count;

	const struct listen_address *listen; /* or NULL */
	const char *token;		     /* lets its holders in; or NULL */
	bool serves_anyone;		     /* no token is asked for, and no user is refused */
};

struct agent;

/*
 * Checks the targets' URLs and secrets, and changes nothing on disk. -EINVAL means that the options
 * are wrong. The options are borrowed. Block signals first: threads inherit the mask.
 */
int agent_new(const struct agent_options *options, struct agent **agent, struct error *err);

/* Runs until `stop_fd` is readable or the target has ended, then stores the open interval. */
int agent_run(struct agent *agent, int stop_fd, struct error *err);

/*
 * The steps of agent_run(), for a caller whose time is not the machine's: start once, tend every
 * second, and end each interval when it is due.
 */
int agent_start(struct agent *agent, struct error *err);
void agent_tend(struct agent *agent);
void agent_end_interval(struct agent *agent);

/* Gives the targets a few seconds to take what is left. */
void agent_free(struct agent *agent);
DEFINE_CLEANUP(struct agent *, agent_free);

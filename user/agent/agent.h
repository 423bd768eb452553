/* Continuous profiling: one recording for each interval into a store, and from there to others. */
#pragma once

#include "agent/labeller.h"
#include "recorder/recorder.h"
#include "serve/server.h"
#include "store/directory.h"

#define AGENT_TARGETS_MAX 8

struct agent_options {
	struct recorder_options recorder;
	uint64_t interval_ns;
	struct labeller labeller;

	const char *store;
	struct retention retention;
	const char *const *push_urls; /* at most AGENT_TARGETS_MAX */
	size_t push_count;

	const struct listen_address *listen; /* or NULL */
	const char *token;		     /* lets its holders in; or NULL */
	bool serves_anyone;
};

struct agent;

/*
 * Checks the targets' URLs and secrets, and touches nothing: -EINVAL means that the options are
 * wrong. They are borrowed. Block signals first, since threads inherit the mask.
 */
int agent_new(const struct agent_options *options, struct agent **agent, struct error *err);

/* Runs until `stop_fd` is readable or the target has ended, then stores the open interval. */
int agent_run(struct agent *agent, int stop_fd, struct error *err);

/* Gives the targets a few seconds to take what is left. */
void agent_free(struct agent *agent);
DEFINE_CLEANUP(struct agent *, agent_free);

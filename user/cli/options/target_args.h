/* The options that say what to sample, and what to call that in messages and file names. */
#pragma once

#include "capture/options.h"
#include "cli/command.h"

extern const struct option_group target_group; /* struct capture_target */

struct target_label {
	char name[64];	       /* fit for a file name: "nginx" */
	char description[128]; /* clean text: "nginx (PID 12)" */
};

/* How many kinds of target are given. */
int target_args_count(const struct capture_target *target);

/*
 * Turns --unit and --container into a cgroup, and --name into a part of all processes. `node_root`
 * is as in agent/node.h.
 */
int target_args_resolve(struct invocation *call, struct capture_target *target,
			const char *node_root, struct error *err);

/* STATUS_USAGE unless there is one kind of target. `program` is the one to start, or NULL. */
int target_args_check(const struct capture_target *target, const char *program, struct error *err);

/* For a target that has passed the check. */
struct target_label target_args_label(const struct capture_target *target, const char *program);

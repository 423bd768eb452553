/*
 * Gives samples the labels that tell a fleet's hosts, services, pods and containers apart.
 *
 * The recorder knows only a sample's process and cgroup. The cgroup's path gives the unit and the
 * IDs of container and pod (cgroup_path.h), and files on the node give their names (node.h). The
 * service's name is chosen from those, less what changes with each run (workload.h).
 * docs/fleet.md lists the labels.
 */
#pragma once

#include "base/error.h"
#include "profile/labels.h"

/* With kprof's own, these stay within what Pyroscope takes. */
#define USER_LABELS_MAX 16
#define LABEL_KEY_BYTES_MAX 128
#define LABEL_VALUE_BYTES_MAX 640

struct labeller {
	const char *host;
	const char *node_root; /* as in node.h */
	label_vec own;	       /* the user's, which win over kprof's */
};

/* Whether the user may set this label. The error says why not. */
int labeller_check(struct label label, struct error *err);

/* Replaces a profile from the recorder with a labelled one. Any thread may call it. */
int labeller_apply(const struct labeller *labeller, struct profile **profile, struct error *err);

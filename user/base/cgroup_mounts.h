/*
 * The cgroup hierarchies of a host, and where they are mounted.
 *
 * cgroup v2 is one hierarchy. cgroup v1 has several, each with its own controllers or with a name,
 * and a hybrid host has both kinds. Every task is in one cgroup of each. /proc/PID/cgroup lists
 * them as NUMBER:CONTROLLERS:PATH, where the number of v2 is 0.
 */
#pragma once

#include <sys/types.h>

#include "base/container/buf.h"
#include "base/container/vec.h"

struct cgroup_mount {
	uint32_t hierarchy;
	dev_t device;
	const char *controllers; /* such as "cpu,cpuacct" or "name=systemd"; "" in v2 */
	const char *own_path;	 /* of kprof's cgroup */
	const char *dir;
	const char *top; /* the cgroup at `dir`: "" for the root, often another in a container */
};

/* Zeroed is empty. */
struct cgroup_mounts {
	/* v2 comes first, then the hierarchies that tell most about units and containers. */
	VEC(struct cgroup_mount) all;
	bool v2_has_perf_event;		 /* no hierarchy of v1 has taken that controller */
	struct buf own_cgroups, listing; /* the strings point into these */
};

/* Reads proc/self below `root_fd`. What cannot be read counts as not mounted. 0 or -ENOMEM. */
int cgroup_mounts_read(int root_fd, struct cgroup_mounts *mounts);
int cgroup_mounts_read_own(struct cgroup_mounts *mounts);
void cgroup_mounts_free(struct cgroup_mounts *mounts);

#define auto_cgroup_mounts with_cleanup(cgroup_mounts_free)

bool cgroup_mount_has(const struct cgroup_mount *mount, const char *controller);

/* False for a hierarchy such as net_cls, which a VPN mounts beside v2 for groups of its own. */
bool cgroup_mount_tells_of_services(const struct cgroup_mount *mount);

/* Returns a descriptor of its directory; -ENOENT if another mount hides that. */
int cgroup_mount_open(const struct cgroup_mount *mount);

/* What is left of `path` after the cgroup `top`: "" or "/...". NULL if it lies elsewhere. */
const char *cgroup_path_below(const char *path, const char *top);

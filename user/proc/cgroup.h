/*
 * cgroup v2, in both directions. A user names a target by its path, and BPF needs its ID:
 * cgroup_open(). A sample carries the ID of its cgroup, and its label needs the path: cgroup_names.
 */
#pragma once

#include <limits.h>

#include "base/error.h"

/* Returns the descriptor of the v2 mount, which is not always /sys/fs/cgroup, and gives its path.
 */
int cgroup_open_mount(char mount[PATH_MAX]);

/*
 * Opens a cgroup given as a directory, or as a path below the mount as /proc/PID/cgroup shows it.
 * Returns its descriptor.
 */
int cgroup_open(const char *path, uint64_t *id, struct error *err);

/* The CPU time that it and all below it have used. */
int cgroup_read_cpu_ns(int cgroup_fd, uint64_t *cpu_ns);

/* Remembers the paths of this many cgroups, those asked for most recently. */
#define CGROUP_NAMES_MAX 4096

struct cgroup_names;

/* `proc_fd` is borrowed. NULL if out of memory. */
struct cgroup_names *cgroup_names_new(int proc_fd);
void cgroup_names_free(struct cgroup_names *names);

/*
 * The path of the cgroup, in which process `pid` was seen; NULL if both are gone. It holds until
 * the next call.
 */
const char *cgroup_names_get(struct cgroup_names *names, uint64_t id, uint32_t pid);

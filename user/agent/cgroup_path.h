/* What a cgroup's path tells of the processes in it. */
#pragma once

#include "base/macros.h"

#define CONTAINER_ID_DIGITS 64

/* Each is empty if the path does not tell. Of nested containers or units, the innermost counts. */
struct cgroup_facts {
	char container_id[CONTAINER_ID_DIGITS + 1];
	char pod_uid[37];
	char unit[256]; /* a systemd service, without ".service" or an instance after "@" */
};

/* Knows the paths of Docker, containerd, CRI-O and Podman, under either cgroup driver. */
struct cgroup_facts cgroup_path_parse(const char *path);

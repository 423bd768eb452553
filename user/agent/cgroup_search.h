/*
 * Finds the cgroup of a systemd unit or a container by the name that people know it by. Like the
 * labels, it goes by the cgroups' paths and the node's files, and asks no daemon.
 */
#pragma once

#include "base/container/buf.h"
#include "base/error.h"

/* Each adds the directory to `path`. The error lists the candidates if several fit. */

/* ".service" may be left off. */
int cgroup_search_unit(const char *unit, struct buf *path, struct error *err);

/* By its name, or else by the start of its ID. `node_root` is as in node.h. */
int cgroup_search_container(const char *name, const char *node_root, struct buf *path,
			    struct error *err);

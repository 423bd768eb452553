/*
 * The names of pods and containers, from files that the kubelet and Docker keep on the node. No
 * daemon or API server is asked. It is meant to last for one profile, so it is never stale.
 */
#pragma once

#include "agent/cgroup_path.h"
#include "base/container/strtab.h"

struct node {
	const char *root; /* where the node's /var is found: "" or "/" for here */
	bool logs_listed;
	struct strtab pod_logs, container_logs;
};

#define NODE_NAME_BYTES 256

/* Each is empty if the node's files do not tell. */
struct node_names {
	char container[NODE_NAME_BYTES], pod[NODE_NAME_BYTES], namespace[NODE_NAME_BYTES];
};

int node_find_names(struct node *node, const struct cgroup_facts *facts, struct node_names *names);
void node_free(struct node *node);

/* A container's name from Docker's config.v2.json, which is `size` bytes. 0 or -ENOMEM. */
int node_parse_docker_name(const char *json, size_t size, struct node_names *names);

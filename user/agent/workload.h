/*
 * The lasting part of a name. Orchestrators name each pod, task or run afresh, by adding a hash, an
 * ID or a number to the name of what it belongs to. Cutting that off makes all replicas and all
 * runs one service. Only the name is known here, so a suffix is told by its form. Each call
 * shortens `name` in place, and never to nothing.
 */
#pragma once

/* A pod of a Deployment, StatefulSet, DaemonSet, Job or CronJob; or a static one, of node `host`.
 */
void workload_of_pod(char *name, const char *host);

/* A container of Swarm, ECS or Nomad, or a systemd unit whose name ends in a random ID. */
void workload_of_task(char *name);

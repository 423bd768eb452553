/*
 * One perf event on each online CPU. It carries the side band, and on the CPUs that are sampled it
 * runs the BPF program too.
 */
#pragma once

#include "capture/perf/sideband.h"
#include "capture/plan.h"

struct cpu_event {
	int fd;	       /* negative while the CPU is offline */
	int second_fd; /* of a clock's second timer, or negative */
	struct side_ring ring;
	uint64_t enabled_ns; /* as last read */
};

/* The first five are borrowed, and are set before the first call. */
struct cpu_events {
	const struct capture_plan *plan;
	const u32_vec *sampled; /* empty for all */
	struct sideband *sideband;
	int program_fd, epoll_fd;

	VEC(struct cpu_event) by_cpu;
};

int cpus_read_online(u32_vec *cpus, struct error *err);

/* Starts them on the `online` CPUs. */
int cpu_events_open(struct cpu_events *events, const u32_vec *online, struct error *err);

/* Starts them again on CPUs that have come online since. Returns whether there were any. */
bool cpu_events_refresh(struct cpu_events *events);

void cpu_events_read(struct cpu_events *events);

/* No sample is in the making once it returns. */
void cpu_events_stop(struct cpu_events *events);
void cpu_events_close(struct cpu_events *events);

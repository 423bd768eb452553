/*
 * kprof's perf events on each online CPU.
 *
 * One event on each CPU carries the side band (sideband.h) for the whole capture. Each source that
 * has a sampler adds events beside it, which run the source's BPF program, and can be started and
 * stopped at any time. A CPU that comes online gets all of these at cpu_events_refresh().
 */
#pragma once

#include "capture/perf/sideband.h"
#include "capture/plan.h"

/* One CPU's. A descriptor is negative unless it is open. */
struct cpu_event {
	int fd; /* of the side band */
	int sampler_fds[SOURCE_COUNT][SAMPLER_EVENTS_MAX];
	struct side_ring ring;
	uint64_t enabled_ns; /* how long the side band had been on when it was last asked */
};

/* The first four are borrowed, and are set before the first call. The rest starts as zeros. */
struct cpu_events {
	const struct capture_plan *plan;
	const u32_vec *sampled; /* the CPUs that get samplers; empty for all */
	struct sideband *sideband;
	int epoll_fd;

	VEC(struct cpu_event) by_cpu;
	const struct sampler *samplers[SOURCE_COUNT]; /* those that are started */
	int program_fds[SOURCE_COUNT];
};

int cpus_read_online(u32_vec *cpus, struct error *err);
int cpus_check_online(const u32_vec *cpus, const u32_vec *online, struct error *err);

/* Says why an event could not be opened, and returns `code`. `kind` is NULL for the side band. */
int cpu_events_explain(const struct perf_event_kind *kind, uint32_t cpu, int code,
		       struct error *err);

/* Starts the side band on the `online` CPUs. */
int cpu_events_open(struct cpu_events *events, const u32_vec *online, struct error *err);

/* Has the sampler run a BPF program. Both are borrowed. Stop it also after a failure. */
int cpu_events_start_sampler(struct cpu_events *events, enum source_id id,
			     const struct sampler *sampler, int program_fd, struct error *err);

/* No sample of it is in the making once this returns. It does nothing for one that is stopped. */
void cpu_events_stop_sampler(struct cpu_events *events, enum source_id id);

/* Starts all again on CPUs that have come online since. Returns whether there were any. */
bool cpu_events_refresh(struct cpu_events *events);

/* Moves the side band's records from the kernel's buffers to `sideband`. */
void cpu_events_read(struct cpu_events *events);

void cpu_events_close(struct cpu_events *events);

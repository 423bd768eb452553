/*
 * The plan of a capture: the user's options worked out into the settings that BPF is loaded with,
 * and the sizes of its buffers. Making one asks the host nothing, so tests can plan for any number
 * of CPUs. It is fixed once the capture is open, and any thread may then read it.
 */
#pragma once

#include "base/error.h"
#include "capture/bpf/tables.h"
#include "capture/options.h"
#include "capture/perf/event.h"
#include "wire/control.h"

/* What the layers above have worked out. */
struct capture_setup {
	uint64_t cgroup_id; /* of the target, or 0 */
	uint32_t max_depth;
	/* For all rings together, and as much again for the table of waits; 0 for no limit. */
	uint64_t buffer_bytes_max;
	bool walk, read_interpreters;
	/* By runtime: the BPF parts to load before sampling starts. The others have no name. */
	struct bpf_part runtime_parts[RUNTIMES_MAX];
};

struct capture_plan {
	struct settings settings;
	const struct perf_event_kind *event; /* NULL if only waits are recorded */
	uint64_t kernel_period;		     /* 0 to have the kernel aim at `frequency_hz` */
	uint64_t second_period; /* of a second event on each CPU, or 0: see plan_clock() */
	uint64_t frequency_hz;
	uint32_t waiting_threads_max;
	uint32_t sideband_bytes; /* for each CPU */
	uint64_t tick_ns;	 /* how often to read when nothing asks for it sooner */
};

/* Sizes follow the number of CPUs. It asks the host nothing. */
int capture_plan_make(struct capture_plan *plan, const struct capture_options *options,
		      const struct capture_setup *setup, uint32_t online_cpus,
		      uint32_t possible_cpus, struct error *err);

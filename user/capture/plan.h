/*
 * The plan of a capture: the user's options worked out into the settings that BPF is loaded with,
 * and the sizes of its buffers. Making one asks the host nothing, so tests can plan for any number
 * of CPUs. It is fixed once the capture is open, and any thread may then read it.
 */
#pragma once

#include "base/error.h"
#include "capture/bpf/tables.h"
#include "capture/options.h"
#include "capture/perf/sampler.h"
#include "wire/control.h"

/* What the layers above have worked out. */
struct capture_setup {
	uint64_t cgroup_id;	   /* of the target, or 0 */
	uint32_t cgroup_hierarchy; /* the one of v1 that the run looks at (proc/cgroup.h), or 0 */
	bool labels_cgroups;
	/* For a capture without BPF. The descriptors and the processes are borrowed. */
	bool v2_has_perf_event;
	bool cgroup_has_path; /* /proc can tell whether a task is in the target */
	int cgroup_fd;	      /* of the target; negative if perf events cannot be bound to it */
	int proc_fd;
	const u32_vec *named_processes;
	uint32_t max_depth;
	/* For all rings together, and as much again for the table of waits; 0 for no limit. */
	uint64_t buffer_bytes_max;
	bool walk, read_interpreters;
	bool threads_count_rss; /* as before Linux 6.2; the capture itself sets this */
	/* For uprobes: where debug files are, and the command that is about to start, or NULL. */
	const struct symbol_sources *symbols;
	const char *const *command;
	/* By runtime: the BPF parts to load before sampling starts. The others have no name. */
	struct bpf_part runtime_parts[RUNTIMES_MAX];
};

#define SOURCE_PROGRAMS_MAX 8

/* One source's part of the plan (capture/source/source.h). */
struct source_plan {
	/* What it measures, as in struct profile_source. Sources of one type share a tally. */
	char type[256];
	const char *unit;
	uint64_t frequency_hz, period;
	bool is_duration; /* its samples weigh the time that they lasted */
	bool is_probed;	  /* uprobes take its samples, so they stand for the gaps too (probing.h) */
	bool needs_every_call; /* a gap would make it wrong */
	uint32_t tally;	       /* which of the profile's sources counts it; the plan sets this */

	const char *programs[SOURCE_PROGRAMS_MAX + 1]; /* if its struct source lists none */
	struct sampler sampler;			       /* if a perf event drives it */
	uint64_t rate_hz;	/* about how many samples it sends a second from each CPU */
	uint32_t table_entries; /* for its own use, to size a BPF map by */
};

struct capture_plan {
	struct settings settings;
	uint32_t source_mask; /* the SOURCE_BIT() of each source that is used */
	struct source_plan sources[SOURCE_COUNT];
	bool has_uprobes;
	bool is_without_bpf;
	bool skips_kernel;	 /* time in the kernel is not sampled */
	uint32_t sideband_bytes; /* for each CPU */
	uint64_t tick_ns;	 /* how often to read when nothing asks for it sooner */
	bool may_trace_all;	 /* kprof may look into any process; the capture sets this */
};

/* -EINVAL for options that no kernel could follow. */
int capture_plan_make(struct capture_plan *plan, const struct capture_options *options,
		      const struct capture_setup *setup, uint32_t online_cpus,
		      uint32_t possible_cpus, struct error *err);

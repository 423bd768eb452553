/* What to sample, and how often. Everything is borrowed for as long as the capture lasts. */
#pragma once

#include <limits.h>
#include <string.h>

#include "base/text/parse.h"
#include "wire/probes.h"

struct capture_target {
	u32_vec pids, tids;
	const char *cgroup;	      /* a directory, or a path below a mount of cgroups */
	const char *unit, *container; /* the command line turns these into `cgroup` */
	const char *name;	      /* narrows `all` to the processes of one program */
	bool all, idle;
	bool no_children;
	/* The one PID is a child that is held before its exec. Sampling starts with that exec. */
	bool from_exec;
	u32_vec cpus; /* empty for all */
};

/* Which time is measured. Waits need all CPUs. */
enum capture_mode {
	CAPTURE_CPU,
	CAPTURE_OFF_CPU,
	CAPTURE_WALL,
	CAPTURE_NO_TIME, /* the run has only other sources */
};

struct probe {
	enum probe_kind kind;
	char name[256];	     /* SUBSYSTEM:NAME, kprobe:FUNCTION or uprobe:FUNCTION */
	char file[PATH_MAX]; /* of a user function; empty for any file of the target */
};

static inline const char *probe_function(const struct probe *probe)
{
	return strchr(probe->name, ':') + 1;
}

/* Each source that is asked for adds to the others. */
struct capture_options {
	struct capture_target target;
	enum capture_mode mode;
	const char *clock; /* the perf event that measures CPU time; NULL for cpu-clock */
	const char *event; /* a perf event that is no clock, or NULL */
	const struct probe *probes;
	uint32_t probe_count;
	uint64_t slower_than_ns; /* if not 0, the probes time calls, and count only slower ones */
	bool resident;
	uint64_t max_overhead_percent; /* of the target's slowdown by probes; 0 for the default */
	uint64_t frequency_hz;
	uint64_t period;       /* of the clock; if not 0, it stands in for the frequency */
	uint64_t event_period; /* the same for `event`, and for the probes */
	uint64_t sample_bytes; /* between two samples of memory; 0 for the source's default */
	uint64_t ring_count;   /* a power of two, at most 8; 0 to go by the number of CPUs */
	bool wakers;	       /* of waits */
	bool alloc, leaks;
	bool kernel_only;	 /* only the kernel's frames will be shown */
	bool assume_safe_kernel; /* read user memory even where the kernel's version says not to */
	bool as_old_kernel;	 /* use no more of BPF than Linux 5.15 has, for tests */
	bool as_counter; /* keep the limits of a hardware counter's interrupt, to test them */
	bool no_budget;	 /* for the benchmark of the budget's cost; no option sets it */
};

static inline bool capture_times_waits(const struct capture_options *options)
{
	return options->mode == CAPTURE_OFF_CPU || options->mode == CAPTURE_WALL;
}

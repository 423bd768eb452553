/* The options that say how to sample, and what they mean to the recorder. */
#pragma once

#include "cli/options/events.h"
#include "cli/options/groups.h"
#include "recorder/recorder.h"

struct sampling_args {
	uint64_t frequency_hz, period, duration_ns, max_depth, ring_count, profile_bytes_max;
	struct event_args events;
	const char *user;
	enum unwind_mode unwind;
	uint64_t slower_than_ns, max_overhead_percent;
	bool off_cpu, wall, wakers, resident;
	bool alloc, leaks;
	bool has_one_end;     /* no option: one profile is taken, when the run is over */
	unsigned int capture; /* which of --capture's choices */
	bool always_times;    /* no option: time is measured also beside other sources */
	bool no_jvm_attach, no_interp, assume_safe_kernel, as_old_kernel;
	bool allow_fast_clock, as_counter;
};

extern const struct option_group sampling_group; /* struct sampling_args */

/*
 * Fills in all of `options` but the resolver's, the labels, and the target, which it checks.
 * Returns 0, STATUS_USAGE or -errno. `default_hz` applies without -F and -c, as far as the kernel
 * allows.
 */
int sampling_args_get(const struct sampling_args *args, uint64_t default_hz,
		      struct recorder_options *options, struct error *err);

#include "cli/options/sampling.h"

#include <inttypes.h>

#include "base/clock.h"
#include "capture/bpf/capture.h"
#include "capture/choice.h"
#include "capture/host/host.h"
#include "capture/perf/event.h"
#include "capture/plain/capture.h"

#define FAST_CLOCK_HZ 10000

static const char *unwind_name_at(size_t index)
{
	static const char *const names[] = {
		[UNWIND_AUTO] = "auto",
		[UNWIND_COPY] = "copy",
		[UNWIND_FP] = "fp",
	};

	return index < ARRAY_SIZE(names) ? names[index] : NULL;
}

static const struct {
	const char *name;
	const struct capture_method *method;
} captures[] = {
	{ "auto", &capture_by_choice },
	{ "bpf", &capture_by_bpf },
	{ "perf", &capture_by_perf },
};

static const char *capture_name_at(size_t index)
{
	return index < ARRAY_SIZE(captures) ? captures[index].name : NULL;
}

#define FLAG(field) OPTION_FLAG(struct sampling_args, field)
#define NUMBER(field) OPTION_NUMBER(struct sampling_args, field), .min = 1

static const struct option_spec sampling_specs[] = {
	{ "duration", 'd', "TIME",
	  "stop after 10, 1.5s, 500ms, 2m or 1h; a started command then gets SIGTERM",
	  OPTION_DURATION(struct sampling_args, duration_ns), .min = NS_PER_MS },
	{ "frequency", 'F', "HZ", "samples per second per CPU: 99, or 999 for a started command",
	  NUMBER(frequency_hz) },
	{ "wall", 0, NULL, "time blocked plus time running, in microseconds", FLAG(wall) },
	{ "off-cpu", 0, NULL, "only time blocked", FLAG(off_cpu) },
	{ "wakers", 0, NULL, "with either, end each wait's stack with the stack that woke it",
	  FLAG(wakers) },
	{ "alloc", 0, NULL, "bytes that are allocated, by malloc, new and mmap", FLAG(alloc) },
	{ "leaks", 0, NULL, "bytes that are allocated during the run, and not freed by its end",
	  FLAG(leaks) },
	{ "resident", 0, NULL, "bytes by which page faults grow the resident set", FLAG(resident) },
	{ "event", 'e', "EVENT",
	  "what to count: a tracepoint SUBSYSTEM:NAME, uprobe:[FILE:]FUNCTION, kprobe:FUNCTION, or "
	  "a perf event. May be "
	  "repeated; add cpu-clock for CPU time beside the other sources",
	  OPTION_FIELD(option_events, struct event_args, struct sampling_args, events),
	  .choices = event_name_at, .completion = "event" },
	{ "slower-than", 0, "TIME",
	  "with -e, the microseconds in those calls or system calls that took longer",
	  OPTION_DURATION(struct sampling_args, slower_than_ns), .min = 1 },
	{ "max-overhead", 0, "PERCENT",
	  "how far probes may slow the target before they are thinned: 10",
	  NUMBER(max_overhead_percent), .max = PROBING_PERCENT_MAX },
	{ "count", 'c', "N", "one sample every N events or bytes, in place of -F", NUMBER(period),
	  .max = INT64_MAX },
	{ "allow-fast-clock", 0, NULL,
	  "allow over 10,000 samples a second, which slows every process", FLAG(allow_fast_clock) },
	{ "as", 0, "USER", "run the command as this user", OPTION_TEXT(struct sampling_args, user),
	  .completion = "user" },
	{ "capture", 0, "HOW",
	  "by BPF where the host allows it (the default), only by BPF, or by plain perf events, "
	  "which need no root",
	  OPTION_CHOICE(struct sampling_args, capture, capture_name_at) },
	{ "unwind", 0, "HOW",
	  "by unwind tables where they exist (the default), the same wholly in userspace, or by "
	  "frame pointers only",
	  OPTION_CHOICE(struct sampling_args, unwind, unwind_name_at) },
	{ "max-depth", 0, "N", "frames kept per stack: 1024, at most 8192", NUMBER(max_depth),
	  .max = UNWIND_DEPTH_MAX },
	{ "max-profile-size", 0, "SIZE",
	  "drop later samples once the profile takes this much memory: 1G",
	  OPTION_SIZE(struct sampling_args, profile_bytes_max), .min = MIB },
	{ "no-jvm-attach", 0, NULL, "do not ask a JVM to write its perf map", FLAG(no_jvm_attach) },
	{ "no-interp", 0, NULL, "show an interpreter's own frames, not its language's",
	  FLAG(no_interp) },
	{ "assume-safe-kernel", 0, NULL,
	  "read user memory although this kernel's version has a deadlock; see kprof doctor",
	  FLAG(assume_safe_kernel) },
	{ "as-old-kernel", 0, NULL, NULL, FLAG(as_old_kernel) },
	{ "as-counter", 0, NULL, NULL, FLAG(as_counter) },
	{ "rings", 0, "N", NULL, NUMBER(ring_count), .max = 8 },
	{ 0 },
};

const struct option_group sampling_group = { "Sampling", sampling_specs };

/* A clock or a counter interrupts every busy CPU, whether it runs the target or not. */
static int check_fast_clock(const struct sampling_args *args, const struct capture_options *capture,
			    struct error *err)
{
	const bool has_clock = capture->mode == CAPTURE_CPU || capture->mode == CAPTURE_WALL;
	const bool has_counter = capture->event && perf_event_kind_is_counter(
							   perf_event_kind_by_name(capture->event));
	uint64_t rate_hz = args->frequency_hz;

	if (args->allow_fast_clock || !(has_clock || has_counter))
		return 0;
	/* No option allows a shorter period, and the plan says so. */
	if (capture->period >= PERF_CLOCK_PERIOD_MIN_NS)
		rate_hz = (NS_PER_SEC - 1) / capture->period + 1;
	if (rate_hz <= FAST_CLOCK_HZ)
		return 0;
	return usage_error(err,
			   "%" PRIu64 " interrupts a second would slow every process on the host, "
			   "not only the target: use %s, or add --allow-fast-clock",
			   rate_hz, capture->period ? "-c 100000" : "-F 10000");
}

static bool measures_memory(const struct sampling_args *args)
{
	return args->resident || args->alloc || args->leaks;
}

static bool counts_events(const struct sampling_args *args)
{
	return args->events.event || args->events.probe_count;
}

static enum capture_mode mode_of(const struct sampling_args *args)
{
	if (args->wall || args->off_cpu)
		return args->wall ? CAPTURE_WALL : CAPTURE_OFF_CPU;
	if (args->events.clock || args->always_times)
		return CAPTURE_CPU;
	return counts_events(args) || measures_memory(args) ? CAPTURE_NO_TIME : CAPTURE_CPU;
}

/* -c is for events if there are any, else for memory, else for the clock. -F is for the rest. */
static int set_rates(const struct sampling_args *args, uint64_t default_hz,
		     struct capture_options *capture, struct error *err)
{
	bool uses_frequency;

	if (counts_events(args))
		capture->event_period = args->period;
	else if (measures_memory(args))
		capture->sample_bytes = args->period;
	else
		capture->period = args->period;
	uses_frequency = (capture->mode != CAPTURE_NO_TIME && !capture->period) ||
			 (capture->event && !capture->event_period);
	if (uses_frequency)
		capture->frequency_hz =
			args->frequency_hz ?: MIN(default_hz, host_max_frequency_hz());
	else if (args->frequency_hz && args->period)
		return usage_error(err, "-F and -c both set the rate: give one");
	else if (args->frequency_hz)
		return usage_error(err,
				   "-F sets the rate of a clock, and this run has none: use -c, "
				   "or add -e cpu-clock");
	return 0;
}

static bool times_user_function(const struct capture_options *capture)
{
	for (uint32_t i = 0; capture->slower_than_ns && i < capture->probe_count; i++) {
		if (capture->probes[i].kind == PROBE_USER_FUNCTION)
			return true;
	}
	return false;
}

static int check(const struct sampling_args *args, const struct capture_options *capture,
		 struct error *err)
{
	if (args->wall && args->off_cpu)
		return usage_error(err, "--wall already includes --off-cpu: give one");
	if (args->wakers && !capture_times_waits(capture))
		return usage_error(err,
				   "--wakers tells who ended each wait: add --wall or --off-cpu");
	if (times_user_function(capture) && !args->has_one_end)
		return usage_error(err,
				   "timing a user function stops a run if it costs too much, so it "
				   "goes with kprof record, without --last");
	if (args->leaks && !args->has_one_end)
		return usage_error(err, "leaks are known only at a run's end, so --leaks goes with "
					"kprof record, without --last");
	if ((args->alloc || args->leaks) && capture->target.cpus.len)
		return usage_error(
			err, "-C does not go with %s: its probes are in processes, on any CPU",
			args->alloc ? "--alloc" : "--leaks");
	if (capture_times_waits(capture) && capture->target.cpus.len)
		return usage_error(err, "-C does not go with %s: a waiting thread is on no CPU",
				   args->wall ? "--wall" : "--off-cpu");
	if ((capture->probe_count || measures_memory(args)) && capture->target.cpus.len)
		return usage_error(err, "-C chooses CPUs only for a clock or a perf event");
	if (args->slower_than_ns && !capture->probe_count)
		return usage_error(err, "--slower-than times the functions and system calls of -e, "
					"and there are none");
	return host_check_frequency(args->frequency_hz, err)
		       ?: check_fast_clock(args, capture, err);
}

int sampling_args_get(const struct sampling_args *args, uint64_t default_hz,
		      struct recorder_options *options, struct error *err)
{
	struct capture_options *capture = &options->capture;

	capture->mode = mode_of(args);
	capture->wakers = args->wakers;
	capture->clock = args->events.clock;
	capture->event = args->events.event;
	capture->probes = args->events.probes;
	capture->probe_count = args->events.probe_count;
	capture->slower_than_ns = args->slower_than_ns;
	capture->resident = args->resident;
	capture->max_overhead_percent = args->max_overhead_percent;
	capture->alloc = args->alloc;
	capture->leaks = args->leaks;
	capture->assume_safe_kernel = args->assume_safe_kernel;
	capture->ring_count = args->ring_count;
	capture->as_old_kernel = args->as_old_kernel;
	options->method = captures[args->capture].method;
	capture->as_counter = args->as_counter;
	options->unwind = args->unwind;
	options->max_depth = args->max_depth ? (uint32_t)args->max_depth : UNWIND_DEPTH_DEFAULT;
	options->profile_bytes_max = args->profile_bytes_max;
	options->jvm_attach = !args->no_jvm_attach;
	options->no_interp = args->no_interp;
	return set_rates(args, default_hz, capture, err) ?: check(args, capture, err);
}

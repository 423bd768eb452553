#include "cli/options/sampling.h"

#include <inttypes.h>

#include "base/clock.h"
#include "capture/bpf/capture.h"
#include "capture/host/host.h"
#include "capture/perf/event.h"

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

static const char *event_name_at(size_t index)
{
	return perf_event_kind_at(index) ? perf_event_kind_at(index)->name : NULL;
}

/* An event's alias is accepted, and not listed. */
static int parse_event(const struct option_spec *spec, const char *text, void *field,
		       struct error *err)
{
	const struct perf_event_kind *kind = perf_event_kind_by_name(text);

	return option_text.parse(spec, kind ? kind->name : text, field, err);
}

static const struct option_type option_event = { parse_event, false };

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
	{ "event", 'e', "EVENT", "what drives sampling: cpu-clock",
	  OPTION_FIELD(option_event, const char *, struct sampling_args, event),
	  .choices = event_name_at },
	{ "count", 'c', "N", "one sample every N events, in place of -F", NUMBER(period),
	  .max = INT64_MAX },
	{ "allow-fast-clock", 0, NULL,
	  "allow over 10,000 samples a second, which slows every process", FLAG(allow_fast_clock) },
	{ "as", 0, "USER", "run the command as this user", OPTION_TEXT(struct sampling_args, user),
	  .completion = "user" },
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
	{ "no-bpf-loop", 0, NULL, NULL, FLAG(no_bpf_loop) },
	{ "as-counter", 0, NULL, NULL, FLAG(as_counter) },
	{ "rings", 0, "N", NULL, NUMBER(ring_count), .max = 8 },
	{ 0 },
};

const struct option_group sampling_group = { "Sampling", sampling_specs };

/* A clock or a counter interrupts every busy CPU, whether it runs the target or not. */
static int check_fast_clock(const struct sampling_args *args, struct error *err)
{
	const struct perf_event_kind *event = perf_event_kind_by_name(args->event);
	uint64_t rate_hz = args->frequency_hz;

	if (args->allow_fast_clock || args->off_cpu ||
	    !(event->is_clock || perf_event_kind_is_counter(event)))
		return 0;
	/* No option allows a shorter period, and the plan says so. */
	if (event->is_clock && args->period >= PERF_CLOCK_PERIOD_MIN_NS)
		rate_hz = (NS_PER_SEC - 1) / args->period + 1;
	if (rate_hz <= FAST_CLOCK_HZ)
		return 0;
	return usage_error(err,
			   "%" PRIu64 " interrupts a second would slow every process on the host, "
			   "not only the target: use %s, or add --allow-fast-clock",
			   rate_hz, args->period ? "-c 100000" : "-F 10000");
}

static int check(const struct sampling_args *args, struct error *err)
{
	if (args->frequency_hz && args->period)
		return usage_error(err, "-F and -c both set the rate: give one");
	if (args->wall && args->off_cpu)
		return usage_error(err, "--wall already includes --off-cpu: give one");
	if ((args->wall || args->off_cpu) && !perf_event_kind_by_name(args->event)->is_clock)
		return usage_error(err, "%s measures time, and -e %s does not: give one",
				   args->wall ? "--wall" : "--off-cpu", args->event);
	return host_check_frequency(args->frequency_hz, err) ?: check_fast_clock(args, err);
}

int sampling_args_get(const struct sampling_args *args, uint64_t default_hz,
		      struct recorder_options *options, struct error *err)
{
	struct capture_options *capture = &options->capture;

	capture->mode = args->off_cpu ? CAPTURE_OFF_CPU : CAPTURE_CPU;
	if (args->wall)
		capture->mode = CAPTURE_WALL;
	default_hz = MIN(default_hz, host_max_frequency_hz());
	capture->event = args->event;
	capture->period = args->period;
	capture->frequency_hz =
		args->frequency_hz || args->period ? args->frequency_hz : default_hz;
	capture->assume_safe_kernel = args->assume_safe_kernel;
	capture->ring_count = args->ring_count;
	capture->no_bpf_loop = args->no_bpf_loop;
	options->method = &capture_by_bpf;
	capture->as_counter = args->as_counter;
	options->unwind = args->unwind;
	options->max_depth = args->max_depth ? (uint32_t)args->max_depth : UNWIND_DEPTH_DEFAULT;
	options->profile_bytes_max = args->profile_bytes_max;
	options->jvm_attach = !args->no_jvm_attach;
	options->no_interp = args->no_interp;
	if (capture->mode != CAPTURE_CPU && capture->target.cpus.len)
		return usage_error(err, "-C does not go with %s: a waiting thread is on no CPU",
				   args->wall ? "--wall" : "--off-cpu");
	return check(args, err);
}

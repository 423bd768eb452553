/* An event that perf counts, such as page faults or a hardware counter's cycles. */
#include <stdio.h>

#include "capture/source/source.h"

/* How often an event comes is not known beforehand. Buffers are sized for this. */
#define ASSUMED_RATE_HZ 10000

static bool is_wanted(const struct capture_options *options)
{
	return options->event;
}

/*
 * With too short a period, a counter overflows again within its own interrupt, and the kernel
 * throttles it or lowers the host's rate. So the period is doubled as need be, which is thinning.
 */
static uint64_t plan_counter_period(struct settings *settings, const struct perf_event_kind *event)
{
	while (settings->event_period << settings->event_thinning <
	       perf_event_kind_period_min(event))
		settings->event_thinning++;
	return settings->event_period << settings->event_thinning;
}

static int plan_event(struct capture_plan *plan, struct source_plan *own,
		      const struct capture_options *options,
		      const struct capture_setup *setup UNUSED, struct error *err)
{
	const struct perf_event_kind *event = perf_event_kind_by_name(options->event);
	struct settings *settings = &plan->settings;

	if (!options->event_period && !options->frequency_hz)
		return error_set(err, -EINVAL, "the sampling rate must be above zero");
	snprintf(own->type, sizeof(own->type), "%s", event->name);
	for (char *dash = own->type; (dash = strchr(dash, '-'));)
		*dash = '_';
	own->unit = "count";
	own->period = settings->event_period = options->event_period;
	own->frequency_hz = own->sampler.frequency_hz =
		options->event_period ? 0 : options->frequency_hz;
	own->rate_hz = own->frequency_hz ?: ASSUMED_RATE_HZ;
	own->sampler.event = event;
	settings->has_event = true;
	settings->count_in_bpf = options->event_period && !perf_event_kind_is_counter(event);
	if (options->event_period)
		own->sampler.periods[0] =
			settings->count_in_bpf ? 1 : plan_counter_period(settings, event);
	settings->scratch_per_cpu++;
	return 0;
}

const struct source event_source = {
	.programs = (const char *const[]){ "kprof_event", NULL },
	.is_wanted = is_wanted,
	.plan = plan_event,
};

/* The clock: timers that interrupt whatever runs on each CPU. */
#include "capture/source/clock.h"

#include <stdio.h>

#include "capture/source/source.h"

#define GOLDEN_RATIO 1.618033988749895

int clock_source_period(const struct capture_options *options, uint64_t *period_ns,
			struct error *err)
{
	if (!options->period && !options->frequency_hz)
		return error_set(err, -EINVAL, "the sampling rate must be above zero");
	*period_ns = options->period ?: NS_PER_SEC / options->frequency_hz;
	if (*period_ns < PERF_CLOCK_PERIOD_MIN_NS)
		return error_set(err, -EINVAL,
				 "%s counts nanoseconds, and cannot fire more often "
				 "than every %d of them",
				 perf_event_kind_by_name(options->clock)->name,
				 PERF_CLOCK_PERIOD_MIN_NS);
	return 0;
}

void clock_source_describe(struct source_plan *own, const struct capture_options *options)
{
	static const char *const types[] = {
		[CAPTURE_CPU] = "cpu",
		[CAPTURE_OFF_CPU] = "off_cpu",
		[CAPTURE_WALL] = "wall",
	};

	snprintf(own->type, sizeof(own->type), "%s", types[options->mode]);
	own->unit = "nanoseconds";
	own->frequency_hz = options->period ? 0 : options->frequency_hz;
}

static bool is_wanted(const struct capture_options *options)
{
	return options->mode == CAPTURE_CPU || options->mode == CAPTURE_WALL;
}

/*
 * One timer keeps step with any work that repeats at its rate, and then sees only one phase of that
 * work. So two timers share the rate in the golden ratio. Their rates add up to the one asked for,
 * so each sample still weighs one period, but each visits the phases of such work evenly.
 */
static void plan_timers(struct sampler *sampler, uint64_t period_ns)
{
	const double first_ns = (double)MIN(period_ns, INT64_MAX / 4) * GOLDEN_RATIO;

	sampler->periods[0] = (uint64_t)first_ns;
	sampler->periods[1] = (uint64_t)(first_ns * GOLDEN_RATIO);
	sampler->frequency_hz = MAX(NS_PER_SEC / period_ns, 1);
}

static int plan_clock(struct capture_plan *plan, struct source_plan *own,
		      const struct capture_options *options,
		      const struct capture_setup *setup UNUSED, struct error *err)
{
	uint64_t period_ns = 0;
	const int ret = clock_source_period(options, &period_ns, err);

	if (ret)
		return ret;
	clock_source_describe(own, options);
	own->period = options->mode == CAPTURE_CPU ? period_ns : 0;
	own->sampler.event = perf_event_kind_by_name(options->clock);
	own->sampler.excludes_idle = !plan->settings.idle;
	plan_timers(&own->sampler, period_ns);
	own->rate_hz = own->sampler.frequency_hz;
	plan->settings.clock_period_ns = period_ns;
	plan->settings.scratch_per_cpu++;
	return 0;
}

const struct source clock_source = {
	.programs = (const char *const[]){ "kprof_clock", NULL },
	.is_wanted = is_wanted,
	.plan = plan_clock,
};

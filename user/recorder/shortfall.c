#include "recorder/shortfall.h"

#include <math.h>

#include "base/clock.h"

#define SHORTFALL_SHARE_MIN 0.1
#define SHORTFALL_DEVIATIONS_MIN 4
/* A block of thinned samples can straddle a reading, and is seldom longer than this. */
#define THINNED_BLOCK_NS (500 * NS_PER_MS)

static enum cause likely_cause(const struct capture_plan *plan)
{
	if (plan->skips_kernel)
		return CAUSE_KERNEL_UNSEEN;
	if (plan->settings.all)
		return CAUSE_HOST_SHORTFALL;
	return plan->is_without_bpf && !plan->settings.cgroup_id ? CAUSE_BRIEF_THREADS
								 : CAUSE_SHORTFALL;
}

void shortfall_count(const struct capture_plan *plan, struct shortfall_span span,
		     struct health *health)
{
	const struct settings *settings = &plan->settings;
	/* No timer fires during a walk. */
	const uint64_t cpu_ns = span.target_cpu_ns - MIN(span.bpf_ns, span.target_cpu_ns);
	double expected, missing, chance;

	/* Throttling is a cause of its own, and an idle CPU's timer may sleep with it. */
	if (!settings->clock_period_ns || settings->idle || span.was_throttled)
		return;
	expected = (double)cpu_ns / (double)settings->clock_period_ns;
	missing = expected - (double)span.taken;
	chance = SHORTFALL_DEVIATIONS_MIN * sqrt(expected);
	if (span.was_thinned)
		chance += (double)THINNED_BLOCK_NS / (double)settings->clock_period_ns;
	if (missing > chance && missing > SHORTFALL_SHARE_MIN * expected)
		health->causes[likely_cause(plan)] += (uint64_t)missing;
}

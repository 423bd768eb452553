#include "recorder/shortfall.h"

#include <math.h>

#include "base/clock.h"

#define SHORTFALL_SHARE_MIN 0.1
#define SHORTFALL_DEVIATIONS_MIN 4
/* A block of thinned samples can straddle a reading, and is seldom longer than this. */
#define THINNED_BLOCK_NS (500 * NS_PER_MS)

void shortfall_count(const struct settings *settings, struct shortfall_span span,
		     struct health *health)
{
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
		health->causes[settings->all ? CAUSE_HOST_SHORTFALL : CAUSE_SHORTFALL] +=
			(uint64_t)missing;
}

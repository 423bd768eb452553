/* What the sources that measure time have in common. */
#pragma once

#include "capture/plan.h"

/* The period that -F or -c asks of the clock. */
int clock_source_period(const struct capture_options *options, uint64_t *period_ns,
			struct error *err);

/* Says in `own` that it measures time, of the type that the options' mode names. */
void clock_source_describe(struct source_plan *own, const struct capture_options *options);

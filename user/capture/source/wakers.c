/* Wakers: the stack that ends each walked wait. bpf/source/wakers.h tells how they are taken. */
#include "capture/source/source.h"

_Static_assert(SOURCE_WAKERS > SOURCE_WAITS, "its plan follows from that of waits");

static bool is_wanted(const struct capture_options *options)
{
	return options->wakers && capture_times_waits(options);
}

/* It shares the tally of waits, and has at most one sample for each of theirs. */
static int plan_wakers(struct capture_plan *plan, struct source_plan *own,
		       const struct capture_options *options UNUSED,
		       const struct capture_setup *setup UNUSED, struct error *err UNUSED)
{
	*own = plan->sources[SOURCE_WAITS];
	plan->settings.scratch_per_cpu++;
	return 0;
}

const struct source wakers_source = {
	.programs = (const char *const[]){ "kprof_waking", NULL },
	.is_wanted = is_wanted,
	.plan = plan_wakers,
};

#include "recorder/describe.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "symbols/kernel/identity.h"

/* Of the sources that share a tally, the first names it, and any can make it one of durations. */
static int describe_source(struct profile *profile, const struct source_plan *plan)
{
	struct profile_source *source = &profile->meta.sources[plan->tally];

	if (!source->type) {
		source->measure = plan->period ? MEASURE_COUNT : MEASURE_WEIGHT;
		source->frequency_hz = plan->frequency_hz;
		source->period = plan->period;
		if (profile_add_string(profile, plan->type, &source->type) ||
		    profile_add_string(profile, plan->unit, &source->unit) ||
		    (plan->sampler.event && !plan->sampler.second &&
		     profile_add_string(profile, plan->sampler.event->name, &source->event)))
			return -ENOMEM;
	}
	if (plan->is_duration)
		source->measure = MEASURE_WEIGHT_US;
	return 0;
}

static int describe_sources(struct profile *profile, const struct capture_plan *plan)
{
	_Static_assert(SOURCE_COUNT <= PROFILE_SOURCES_MAX, "each may need its own");

	for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
		if (plan->sources[id].type[0] && describe_source(profile, &plan->sources[id]))
			return -ENOMEM;
	}
	return 0;
}

static int describe_host(struct profile *profile, const struct system *system)
{
	struct profile_meta *meta = &profile->meta;
	auto_close int root_fd = open(system->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char text[BUILD_ID_TEXT_BYTES];
	struct kernel_identity kernel;
	struct utsname host = { 0 };

	uname(&host);
	/* The recorder's kernel symbols have no build ID if they come from --kallsyms. */
	kernel_identity_read(root_fd, &kernel);
	if (profile_add_string(profile, host.nodename, &meta->host) ||
	    profile_add_string(profile, host.release, &meta->kernel_release))
		return -ENOMEM;
	return profile_add_string(profile, build_id_format(&kernel.build_id, text),
				  &meta->kernel_build_id);
}

static void describe_options(struct profile_meta *meta, const struct recorder_options *options)
{
	meta->run_options = options->jvm_attach ? RUN_JVM_ATTACH : RUN_NO_JVM_ATTACH;
	if (options->unwind == UNWIND_COPY)
		meta->run_options |= RUN_UNWIND_COPY;
	if (options->unwind == UNWIND_FP)
		meta->run_options |= RUN_UNWIND_FP;
	meta->max_depth = options->max_depth;
	meta->profile_bytes_max = options->profile_bytes_max;
}

int describe_recording(struct profile *profile, const struct recorder_options *options,
		       const struct capture_plan *plan, const struct target *target)
{
	auto_buf struct buf text = { 0 };

	profile->meta.has_health = true;
	describe_options(&profile->meta, options);
	target_describe(target, &text);
	if (buf_status(&text) || profile_add_string(profile, buf_str(&text), &profile->meta.target))
		return -ENOMEM;
	return describe_sources(profile, plan) ?: describe_host(profile, target->system);
}

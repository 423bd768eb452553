#include "recorder/describe.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "symbols/kernel/identity.h"

static int describe_measure(struct profile *profile, const struct capture_options *options,
			    const struct capture_plan *plan)
{
	static const char *const timed[] = { "cpu", "off_cpu", "wall" };
	const bool is_time = !plan->event || plan->event->is_clock;
	struct profile_meta *meta = &profile->meta;
	char type[64];

	snprintf(type, sizeof(type), "%s", is_time ? timed[options->mode] : plan->event->name);
	for (char *dash = type; (dash = strchr(dash, '-'));)
		*dash = '_';
	if (options->mode != CAPTURE_CPU)
		meta->sources[0].measure = MEASURE_WEIGHT_US;
	else
		meta->sources[0].measure = plan->settings.period ? MEASURE_COUNT : MEASURE_WEIGHT;
	meta->sources[0].frequency_hz = options->period ? 0 : options->frequency_hz;
	meta->sources[0].period = options->mode == CAPTURE_CPU ? plan->settings.period : 0;
	if (profile_add_string(profile, type, &meta->sources[0].type) ||
	    profile_add_string(profile, is_time ? "nanoseconds" : "count", &meta->sources[0].unit))
		return -ENOMEM;
	return plan->event ? profile_add_string(profile, plan->event->name, &meta->sources[0].event)
			   : 0;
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
	return describe_measure(profile, &options->capture, plan)
		       ?: describe_host(profile, target->system);
}

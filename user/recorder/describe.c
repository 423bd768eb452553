#include "recorder/describe.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "object/build_id.h"

#define NOTES_MAX_BYTES (64 * KIB)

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
		meta->measure = MEASURE_WEIGHT_US;
	else
		meta->measure = plan->settings.period ? MEASURE_COUNT : MEASURE_WEIGHT;
	meta->frequency_hz = options->period ? 0 : options->frequency_hz;
	meta->period = options->mode == CAPTURE_CPU ? plan->settings.period : 0;
	if (profile_add_string(profile, type, &meta->type) ||
	    profile_add_string(profile, is_time ? "nanoseconds" : "count", &meta->unit))
		return -ENOMEM;
	return plan->event ? profile_add_string(profile, plan->event->name, &meta->event) : 0;
}

static int describe_host(struct profile *profile)
{
	struct profile_meta *meta = &profile->meta;
	auto_buf struct buf notes = { 0 };
	char text[BUILD_ID_TEXT_BYTES];
	struct build_id id = { 0 };
	struct utsname host = { 0 };

	uname(&host);
	if (!file_read(AT_FDCWD, "/sys/kernel/notes", NOTES_MAX_BYTES, &notes))
		build_id_from_notes(cursor_over(notes.data, notes.len), 4, &id);
	if (profile_add_string(profile, host.nodename, &meta->host) ||
	    profile_add_string(profile, host.release, &meta->kernel_release))
		return -ENOMEM;
	return profile_add_string(profile, build_id_format(&id, text), &meta->kernel_build_id);
}

int describe_recording(struct profile *profile, const struct capture_options *options,
		       const struct capture_plan *plan, const struct target *target)
{
	auto_buf struct buf text = { 0 };

	profile->meta.has_health = true;
	target_describe(target, &text);
	if (buf_status(&text) || profile_add_string(profile, buf_str(&text), &profile->meta.target))
		return -ENOMEM;
	return describe_measure(profile, options, plan) ?: describe_host(profile);
}

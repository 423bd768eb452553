#include "profile/health.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text/text.h"

#define FIELD(member) .name = #member, .offset = offsetof(struct health, member)

const struct health_field health_fields[] = {
	{ FIELD(samples) },
	{ FIELD(lost) },
	{ FIELD(taken) },
	{ FIELD(thinned) },
	{ FIELD(complete_stacks) },
	{ FIELD(kernel_only_stacks) },
	{ FIELD(frames) },
	{ FIELD(named_frames) },
	{ FIELD(copied_samples) },
	{ FIELD(walked_samples) },
	{ FIELD(sent_bytes) },
	{ FIELD(sampling_ns) },
	{ FIELD(target_cpu_ns) },
	{ FIELD(bpf_ns) },
	{ FIELD(bpf_timed_samples) },
	{ FIELD(switches) },
	{ FIELD(switch_ns) },
	{ FIELD(probe_hits) },
	{ FIELD(probe_ns) },
	{ FIELD(probe_delay_ns) },
	{ FIELD(probe_off_ns) },
	{ FIELD(collector_cpu_ns) },
	{ FIELD(peak_rss_bytes), .is_peak = true },
};
const size_t health_field_count = ARRAY_SIZE(health_fields);

_Static_assert(ARRAY_SIZE(health_fields) * sizeof(uint64_t) == offsetof(struct health, causes),
	       "each member of struct health needs a row in health_fields");

uint64_t health_get(const struct health *health, const struct health_field *field)
{
	uint64_t value;

	memcpy(&value, (const char *)health + field->offset, sizeof(value));
	return value;
}

void health_set(struct health *health, const struct health_field *field, uint64_t value)
{
	memcpy((char *)health + field->offset, &value, sizeof(value));
}

void health_scale(struct health *health, double factor)
{
	for (size_t i = 0; i < health_field_count; i++) {
		const struct health_field *field = &health_fields[i];

		if (!field->is_peak)
			health_set(health, field,
				   (uint64_t)llround((double)health_get(health, field) * factor));
	}
	for (size_t i = 0; i < CAUSE_COUNT; i++)
		health->causes[i] = (uint64_t)llround((double)health->causes[i] * factor);
}

void health_add(struct health *sum, const struct health *more)
{
	for (size_t i = 0; i < health_field_count; i++) {
		const struct health_field *field = &health_fields[i];
		uint64_t old = health_get(sum, field), added = health_get(more, field);

		health_set(sum, field, field->is_peak ? MAX(old, added) : old + added);
	}
	for (size_t i = 0; i < CAUSE_COUNT; i++)
		sum->causes[i] += more->causes[i];
	for (size_t i = 0; i < HEALTH_SUBJECTS_MAX; i++)
		health_add_subject(sum, more->subjects[i].cause, more->subjects[i].text);
}

void health_add_subject(struct health *health, enum cause cause, const char *text)
{
	struct health_subject added = { .cause = cause };

	if (!cause || !text || !*text)
		return;
	memcpy(added.text, text, strnlen(text, sizeof(added.text) - 1));
	text_clean_in_place(added.text);
	for (size_t i = 0; i < HEALTH_SUBJECTS_MAX; i++) {
		struct health_subject *subject = &health->subjects[i];

		if (!subject->cause)
			*subject = added;
		if (subject->cause == cause && !strcmp(subject->text, added.text))
			return;
	}
}

bool health_has_subject(const struct health *health, enum cause cause)
{
	for (size_t i = 0; i < HEALTH_SUBJECTS_MAX; i++) {
		if (health->subjects[i].cause == cause)
			return true;
	}
	return false;
}

enum total_kind health_total_kind(const struct health *health, const char *source_type)
{
	if (!health->probe_off_ns ||
	    (strcmp(source_type, "alloc") != 0 && !starts_with(source_type, "uprobe:")))
		return TOTAL_MEASURED;
	return health->causes[CAUSE_PROBE_SCALE_ROUGH] ? TOTAL_UNKNOWN : TOTAL_ESTIMATED;
}

struct cause_description health_describe(const struct health *health, enum cause cause)
{
	struct cause_description out;
	const char *separator = ": ";

	snprintf(out.text, sizeof(out.text), "%s", cause_info(cause)->description);
	for (size_t i = 0; i < HEALTH_SUBJECTS_MAX; i++) {
		const size_t used = strlen(out.text);

		if (health->subjects[i].cause != cause)
			continue;
		snprintf(out.text + used, sizeof(out.text) - used, "%s%s", separator,
			 health->subjects[i].text);
		separator = ", ";
	}
	return out;
}

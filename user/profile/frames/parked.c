#include "profile/frames/parked.h"

#include <fnmatch.h>

#include "profile/frames/wakers.h"

#define WAKER_MARK 0x80 /* beside a bit for each rule */

/* A runtime is there if a function with such a name is in such a file, or a thread is so named. */
static const struct parking_rule {
	const char *kind, *functions, *files, *threads;
} rules[PARKED_KINDS_MAX] = {
	{ "parked goroutines", "runtime.@(mstart|mcall|goexit|main|futexsleep)*", "*", NULL },
	{ "suspended asyncio tasks", "*", "*asyncio/@(base_events|runners).py", NULL },
	{ "unmounted virtual threads", "java.lang.VirtualThread[.$]*", "*", "VirtualThread-*" },
};

static unsigned int rules_of_location(const struct profile *profile,
				      const struct profile_location *location)
{
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);
	unsigned int found = 0;

	if (location->kind == FRAME_MARK)
		return wakers_is_mark(profile_location_name(profile, location)) ? WAKER_MARK : 0;
	for (size_t i = 0; location->kind != FRAME_KERNEL && i < count; i++) {
		const struct profile_function *function =
			&profile->functions.items[lines[i].function - 1];

		for (size_t rule = 0; rule < ARRAY_SIZE(rules); rule++) {
			if (!fnmatch(rules[rule].functions, profile_string(profile, function->name),
				     FNM_EXTMATCH) &&
			    !fnmatch(rules[rule].files, profile_string(profile, function->file),
				     FNM_EXTMATCH))
				found |= 1U << rule;
		}
	}
	return found;
}

static unsigned int rules_of_thread(const char *name)
{
	unsigned int found = 0;

	for (size_t rule = 0; name && rule < ARRAY_SIZE(rules); rule++) {
		if (rules[rule].threads && !fnmatch(rules[rule].threads, name, 0))
			found |= 1U << rule;
	}
	return found;
}

/* A waker may be no part of the target, so its frames say nothing. */
static unsigned int rules_of_stacks(const struct profile *profile)
{
	VEC(uint8_t) by_location auto_vec = { 0 };
	unsigned int found = 0;

	if (vec_resize(&by_location, profile->locations.len))
		return 0;
	for (size_t i = 0; i < by_location.len; i++)
		by_location.items[i] =
			(uint8_t)rules_of_location(profile, &profile->locations.items[i]);
	vec_for_each(sample, &profile->samples) {
		size_t depth;
		const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

		while (depth-- && by_location.items[stack[depth] - 1] != WAKER_MARK)
			found |= by_location.items[stack[depth] - 1];
	}
	return found;
}

size_t parked_find(const struct profile *profile, const char *kinds[PARKED_KINDS_MAX])
{
	unsigned int found = 0;
	bool has_waits = false;
	size_t count = 0;

	for (uint32_t id = 0; id < strtab_count(&profile->label_sets); id++) {
		has_waits |= profile_label(profile, id, LABEL_STATE) != NULL;
		found |= rules_of_thread(profile_label(profile, id, LABEL_THREAD));
	}
	found = has_waits ? found | rules_of_stacks(profile) : 0;
	for (size_t rule = 0; rule < ARRAY_SIZE(rules); rule++) {
		if (found >> rule & 1)
			kinds[count++] = rules[rule].kind;
	}
	return count;
}

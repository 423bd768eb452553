#include "format/import/perf_events.h"

#include <fnmatch.h>

#include "base/text/text.h"
#include "format/import/builder.h"
#include "profile/merge.h"

#define MODIFIERS "ukhIGHpPSDWebR" /* of perf-list(1) */
#define TYPE_CPU "cpu"
#define TYPE_UNNAMED "events"
#define TYPE_BYTES 256

/* Events whose period is in nanoseconds. The last three are those of `kprof -f script`. */
static const struct clock {
	const char *event, *type;
} clocks[] = {
	{ "cpu_clock", TYPE_CPU }, { "task_clock", TYPE_CPU }, { "offcpu_time", "off_cpu" },
	{ "off_cpu", "off_cpu" },  { "wall", "wall" },	       { TYPE_TIME, TYPE_TIME },
};

/* "page-faults:u" and "page-faults/period=9/" both become "page_faults". */
static void simplify(const char *name, char type[TYPE_BYTES])
{
	char *colon, *slash;

	snprintf(type, TYPE_BYTES, "%s", name);
	colon = strrchr(type, ':');
	if (colon && colon > type && !colon[1 + strspn(colon + 1, MODIFIERS)])
		*colon = '\0';
	slash = strchr(type, '/');
	if (slash && slash > type && !starts_with(type, "cpu/") && !starts_with(type, "cpu_") &&
	    strchr(slash, '='))
		*slash = '\0';
	for (char *dash = type; (dash = strchr(dash, '-'));)
		*dash = '_';
	if (!*type || !strcmp(type, TYPE_SAMPLES)) /* which is the type of plain counts */
		snprintf(type, TYPE_BYTES, TYPE_UNNAMED);
}

static bool has_type(const struct perf_events *events, uint32_t type)
{
	for (size_t i = 0; i < events->count; i++) {
		if (events->uses[i].type == type)
			return true;
	}
	return false;
}

static int add_use(struct perf_events *events, uint32_t name_id, const uint64_t *period,
		   struct error *err)
{
	struct profile *profile = events->profile;
	const char *name = profile_string(profile, name_id), *unit = UNIT_COUNT;
	struct profile_source source = { .event = name_id, .period = period ? *period : 1 };
	struct perf_event_use use = { .name = name_id };
	char simple[TYPE_BYTES];
	const char *type = simple;

	simplify(name, simple);
	for (size_t i = 0; period && i < ARRAY_SIZE(clocks); i++) {
		if (strcmp(simple, clocks[i].event) != 0)
			continue;
		type = clocks[i].type;
		unit = UNIT_NANOSECONDS;
		source.measure = strcmp(type, TYPE_CPU) != 0 ? MEASURE_WEIGHT_US : MEASURE_COUNT;
	}
	if (profile_add_string(profile, type, &source.type) ||
	    profile_add_string(profile, unit, &source.unit))
		return -ENOMEM;
	if (has_type(events, source.type) && name_id && strcmp(name, TYPE_SAMPLES) != 0)
		source.type = name_id;
	use.type = source.type;
	use.is_kept = !events->wanted || !strcmp(events->wanted, name) ||
		      !strcmp(events->wanted, profile_string(profile, use.type));
	if (events->count == ARRAY_SIZE(events->uses))
		return error_set(err, -E2BIG, "it has more than %zu events, the limit",
				 events->count);
	if (use.is_kept && profile_add_source(profile, &source, &use.source))
		return error_set(err, -E2BIG,
				 "it has more than %d events, the limit without --sample-type",
				 PROFILE_SOURCES_MAX);
	events->uses[events->count++] = use;
	return 0;
}

int perf_events_find(struct perf_events *events, const char *name, const uint64_t *period,
		     uint32_t *source, struct error *err)
{
	struct profile *profile = events->profile;
	struct profile_source *found;
	uint32_t name_id;
	size_t i = 0;
	char clean[TYPE_BYTES];
	int ret;

	/* A recording holds clean names, and no two of its types may be the same. */
	snprintf(clean, sizeof(clean), "%s", name);
	text_clean_in_place(clean);
	ret = profile_add_string(profile, clean, &name_id);
	while (!ret && i < events->count && events->uses[i].name != name_id)
		i++;
	if (!ret && i == events->count)
		ret = add_use(events, name_id, period, err);
	if (ret || !events->uses[i].is_kept)
		return ret;
	*source = events->uses[i].source;
	found = &profile->meta.sources[*source];
	/* perf weighs samples by their periods, so counts serve only while those are all alike. */
	if ((period ? *period : 1) != found->period) {
		found->period = 0;
		found->measure = strcmp(profile_string(profile, found->unit), UNIT_NANOSECONDS) != 0
					 ? MEASURE_WEIGHT
					 : MEASURE_WEIGHT_US;
	}
	return 1;
}

static int refuse_wanted(const struct perf_events *events, struct error *err)
{
	struct buf types auto_buf = { 0 };

	for (size_t i = 0; i < events->count; i++)
		buf_printf(&types, "%s%.64s", i ? ", " : "",
			   profile_string(events->profile, events->uses[i].type));
	return error_set(err, -EINVAL, "it has no sample type '%.64s', only %s", events->wanted,
			 buf_str(&types));
}

static int move_first(struct profile *profile, uint32_t first, struct error *err)
{
	struct profile *copy with_cleanup(profile_freep) = profile_new();
	struct profile swapped;
	int ret = copy ? 0 : -ENOMEM;

	for (uint32_t i = 0; !ret && i < profile_source_count(profile); i++) {
		const uint32_t index = i == first ? 0 : i ?: first;
		const struct merge_options options = {
			.only_source = profile_string(profile, profile->meta.sources[index].type),
			.adds_sources = true,
		};

		ret = profile_merge_with(copy, profile, &options, err);
	}
	if (ret)
		return ret;
	swapped = *profile;
	*profile = *copy;
	*copy = swapped;
	return 0;
}

/* Without periods, a clock tells no more than folded text does. */
static bool has_only_counts(const struct profile *profile)
{
	const struct profile_source *source = profile_main_source(profile);
	const char *type = profile_string(profile, source->type);

	return profile_source_count(profile) == 1 && source->period == 1 &&
	       (!strcmp(type, TYPE_UNNAMED) || ends_with(type, "_clock"));
}

/* The best first. A processor with two kinds of core has an event for each. */
static const char *const main_types[] = { TYPE_CPU, "cycles", "cpu_cycles", "cpu/cycles*",
					  "cpu_core/cycles*" };

int perf_events_finish(struct perf_events *events, struct error *err)
{
	struct profile *profile = events->profile;

	if (!events->count)
		return error_set(err, -ENODATA, "perf recorded no samples");
	if (!profile->samples.len)
		return refuse_wanted(events, err);
	if (has_only_counts(profile))
		return profile_add_string(profile, TYPE_SAMPLES, &profile->meta.sources[0].type);
	/* Which event fires first is chance, and two runs must agree on their main source. */
	for (size_t rank = 0; rank < ARRAY_SIZE(main_types); rank++) {
		for (uint32_t i = 0; i < profile_source_count(profile); i++) {
			const char *type = profile_string(profile, profile->meta.sources[i].type);

			if (!fnmatch(main_types[rank], type, 0))
				return i ? move_first(profile, i, err) : 0;
		}
	}
	return 0;
}

#include "capture/source/source_set.h"

#include "capture/bpf/programs.h"

#define for_each_source(id, mask)                                                                  \
	for (enum source_id id = 0; (id) <= SOURCE_PROBE; (id)++)                                  \
		if ((mask)&SOURCE_BIT(id))

static const struct sampler *sampler_of(const struct source_set *set, enum source_id id)
{
	const struct sampler *sampler = &set->context.plan->sources[id].sampler;

	return sampler->event ? sampler : NULL;
}

static const char *const *programs_of(const struct source_set *set, enum source_id id)
{
	return source_of(id)->programs ?: set->context.plan->sources[id].programs;
}

/* The programs that attach to hooks of their own, which a sampler's does not. */
static const char *const *hooked_programs(const struct source_set *set, enum source_id id)
{
	return programs_of(set, id) + (sampler_of(set, id) ? 1 : 0);
}

static void choose_maps(struct source_set *set, enum source_id id, bool is_wanted)
{
	for (const char *const *name = source_of(id)->maps; name && *name; name++)
		(is_wanted ? programs_want_map : programs_omit_map)(set->context.programs, *name);
}

void source_set_prepare(struct source_set *set)
{
	/* Two sources may share a map. */
	for_each_source(id, ~set->context.plan->source_mask)
		choose_maps(set, id, false);
	for_each_source(id, set->context.plan->source_mask) {
		const struct source *source = source_of(id);

		for (const char *const *name = programs_of(set, id); *name; name++)
			programs_want(set->context.programs, *name);
		choose_maps(set, id, true);
		if (source->size_maps)
			source->size_maps(&set->context);
	}
}

static int attach_hooks(struct source_set *set, enum source_id id, struct error *err)
{
	int ret = 0;

	if (source_of(id)->attach)
		return source_of(id)->attach(&set->context, err);
	for (const char *const *name = hooked_programs(set, id); !ret && *name; name++)
		ret = programs_attach(set->context.programs, *name, err);
	return ret;
}

static int start(struct source_set *set, enum source_id id, struct error *err)
{
	const struct source *source = source_of(id);

	set->attached |= SOURCE_BIT(id);
	set->due_ns[id] = source->tend ? 0 : UINT64_MAX;
	if (source->start)
		source->start(&set->context);
	if (!sampler_of(set, id))
		return 0;
	return cpu_events_start_sampler(set->cpus, id, sampler_of(set, id),
					programs_fd(set->context.programs, programs_of(set, id)[0]),
					err);
}

static void stop(struct source_set *set, enum source_id id)
{
	cpu_events_stop_sampler(set->cpus, id);
	if (source_of(id)->stop)
		source_of(id)->stop(&set->context);
}

static void detach_hooks(struct source_set *set, enum source_id id)
{
	for (const char *const *name = hooked_programs(set, id); *name; name++)
		programs_detach(set->context.programs, *name);
	if (source_of(id)->forget)
		source_of(id)->forget(&set->context);
	set->attached &= ~SOURCE_BIT(id);
}

int source_set_attach(struct source_set *set, uint32_t mask, struct error *err)
{
	int ret = 0;

	mask &= set->context.plan->source_mask & ~set->attached;
	/* Attaching to a hook is slow, so no source starts before all have done that. */
	for_each_source(id, mask)
		ret = ret ?: attach_hooks(set, id, err);
	for_each_source(id, mask)
		ret = ret ?: start(set, id, err);
	for_each_source(id, ret ? mask : 0) {
		stop(set, id);
		detach_hooks(set, id);
	}
	return ret;
}

void source_set_detach(struct source_set *set, uint32_t mask)
{
	mask &= set->attached;
	for_each_source(id, mask)
		stop(set, id);
	for_each_source(id, mask) {
		if (source_of(id)->tend)
			source_of(id)->tend(&set->context, true);
		detach_hooks(set, id);
	}
}

void source_set_stop(struct source_set *set)
{
	for_each_source(id, set->attached)
		stop(set, id);
}

void source_set_tend(struct source_set *set, bool is_flush)
{
	const uint64_t now_ns = clock_monotonic_ns(set->context.clock);

	for_each_source(id, set->attached) {
		if (source_of(id)->tend && (is_flush || now_ns >= set->due_ns[id]))
			set->due_ns[id] = source_of(id)->tend(&set->context, is_flush);
	}
}

uint64_t source_set_due_ns(const struct source_set *set)
{
	uint64_t due_ns = UINT64_MAX;

	for_each_source(id, set->attached)
		due_ns = MIN(due_ns, set->due_ns[id]);
	return due_ns;
}

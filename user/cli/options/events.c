#include "cli/options/events.h"

#include "capture/perf/event.h"

const char *event_name_at(size_t index)
{
	return perf_event_kind_at(index) ? perf_event_kind_at(index)->name : NULL;
}

/* An event's alias is accepted, and not listed. */
static int add_event(const struct option_spec *spec, const char *name, struct event_args *args,
		     struct error *err)
{
	const struct perf_event_kind *kind = perf_event_kind_by_name(name);
	const char **kept, *unknown;

	if (!kind)
		return option_text.parse(spec, name, &unknown, err);
	kept = kind->is_clock ? &args->clock : &args->event;
	if (*kept && *kept != kind->name)
		return error_set(err, -EINVAL, "a run samples either %s or %s", *kept, kind->name);
	*kept = kind->name;
	return 0;
}

static int parse_events(const struct option_spec *spec, const char *text, void *field,
			struct error *err)
{
	auto_free char *list = strdup(text);
	char *rest = list;
	int ret = list ? 0 : -ENOMEM;

	while (!ret && rest)
		ret = add_event(spec, strsep(&rest, ","), field, err);
	return ret;
}

const struct option_type option_events = { parse_events, false };

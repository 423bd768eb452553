#include "cli/options/events.h"

#include <stdio.h>

#include "base/text/text.h"
#include "capture/perf/event.h"

const char *event_name_at(size_t index)
{
	return perf_event_kind_at(index) ? perf_event_kind_at(index)->name : NULL;
}

static enum probe_kind kind_of(const char *text)
{
	if (starts_with(text, "kprobe:"))
		return PROBE_KERNEL_FUNCTION;
	return starts_with(text, "syscalls:sys_") || starts_with(text, "raw_syscalls:sys_")
		       ? PROBE_SYSTEM_CALL
		       : PROBE_TRACEPOINT;
}

static int add_probe(const char *text, struct event_args *args, struct error *err)
{
	struct probe probe = { .kind = kind_of(text) };

	if (snprintf(probe.name, sizeof(probe.name), "%s", text) >= (int)sizeof(probe.name))
		return error_set(err, -EINVAL, "a name can have at most %zu bytes",
				 sizeof(probe.name) - 1);
	if (*text == ':' || !*probe_function(&probe) || strpbrk(text, "/*"))
		return error_set(err, -EINVAL, "expected SUBSYSTEM:NAME or kprobe:FUNCTION");
	for (uint32_t i = 0; i < args->probe_count; i++) {
		if (!memcmp(&args->probes[i], &probe, sizeof(probe)))
			return 0;
	}
	if (args->probe_count == PROBES_MAX)
		return error_set(err, -EINVAL, "a run can have at most %d probes", PROBES_MAX);
	args->probes[args->probe_count++] = probe;
	return 0;
}

/* An event's alias is accepted, and not listed. */
static int add_event(const struct option_spec *spec, const char *name, struct event_args *args,
		     struct error *err)
{
	const struct perf_event_kind *kind = perf_event_kind_by_name(name);
	const char **kept, *unknown;

	if (strchr(name, ':'))
		return add_probe(name, args, err);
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

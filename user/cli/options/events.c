#include "cli/options/events.h"

#include <stdio.h>

#include "base/text/nearest.h"
#include "base/text/text.h"
#include "capture/perf/event.h"

#define PROBE_FORMS "SUBSYSTEM:NAME, kprobe:FUNCTION or uprobe:[FILE:]FUNCTION"

const char *event_name_at(size_t index)
{
	return perf_event_kind_at(index) ? perf_event_kind_at(index)->name : NULL;
}

static enum probe_kind kind_of(const char *text)
{
	if (starts_with(text, "kprobe:"))
		return PROBE_KERNEL_FUNCTION;
	if (starts_with(text, "uprobe:"))
		return PROBE_USER_FUNCTION;
	return starts_with(text, "syscalls:sys_") || starts_with(text, "raw_syscalls:sys_")
		       ? PROBE_SYSTEM_CALL
		       : PROBE_TRACEPOINT;
}

/* The colon between FILE and FUNCTION, or NULL. Those of C++ and Rust come in pairs. */
static const char *find_file_end(const char *text)
{
	for (const char *colon = text; (colon = strchr(colon, ':')); colon += 2) {
		if (colon[1] != ':')
			return colon;
	}
	return NULL;
}

static int parse_probe(const char *text, struct probe *probe, struct error *err)
{
	const char *rest = strchr(text, ':') + 1, *file_end = NULL;

	probe->kind = kind_of(text);
	if (probe->kind == PROBE_USER_FUNCTION)
		file_end = find_file_end(rest);
	if (snprintf(probe->file, sizeof(probe->file), "%.*s",
		     file_end ? (int)(file_end - rest) : 0, rest) >= (int)sizeof(probe->file) ||
	    snprintf(probe->name, sizeof(probe->name), "%.*s%s", (int)(rest - text), text,
		     file_end ? file_end + 1 : rest) >= (int)sizeof(probe->name))
		return error_set(err, -EINVAL, "a name can have %zu bytes at most, and a path %zu",
				 sizeof(probe->name) - 1, sizeof(probe->file) - 1);
	if (*text == ':' || !*probe_function(probe) ||
	    (probe->kind != PROBE_USER_FUNCTION && strpbrk(text, "/*")))
		return error_set(err, -EINVAL, "expected " PROBE_FORMS ", without wildcards");
	return 0;
}

static int add_probe(const char *text, struct event_args *args, struct error *err)
{
	struct probe probe = { 0 };
	const int ret = parse_probe(text, &probe, err);

	if (ret)
		return ret;
	for (const struct probe *known = args->probes; known < args->probes + args->probe_count;
	     known++) {
		if (strcmp(known->name, probe.name) != 0)
			continue;
		/* Two files may turn out to be one, and its calls would then count twice. */
		return strcmp(known->file, probe.file) != 0
			       ? error_set(err, -EINVAL, "%s is named with two files", probe.name)
			       : 0;
	}
	if (args->probe_count == PROBES_MAX)
		return error_set(err, -EINVAL, "a run can have at most %d probes", PROBES_MAX);
	args->probes[args->probe_count++] = probe;
	return 0;
}

static int refuse_name(const struct option_spec *spec, const char *name, struct error *err)
{
	struct nearest nearest = { .word = name };
	const char *unused;

	for (size_t i = 0; event_name_at(i); i++)
		nearest_offer(&nearest, event_name_at(i));
	if (nearest.best)
		return option_text.parse(spec, name, &unused, err);
	return error_set(err, -EINVAL,
			 "expected a perf event that kprof help record lists, " PROBE_FORMS);
}

/* An event's alias is accepted, and not listed. */
static int add_event(const struct option_spec *spec, const char *text, struct event_args *args,
		     struct error *err)
{
	auto_free char *name = strndup(text, strcspn(text, ":"));
	const struct perf_event_kind *kind = name ? perf_event_kind_by_name(name) : NULL;
	const char **kept;

	if (!name)
		return -ENOMEM;
	if (!kind)
		return strchr(text, ':') ? add_probe(text, args, err)
					 : refuse_name(spec, name, err);
	if (strchr(text, ':'))
		return error_set(err, -EINVAL, "%s takes none of perf's modifiers", name);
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

	/* A template's arguments have commas of their own. */
	while (!ret && rest)
		ret = add_event(spec, strsep(&rest, strchr(text, '<') ? "" : ","), field, err);
	return ret;
}

const struct option_type option_events = { parse_events, false };

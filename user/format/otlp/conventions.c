#include "format/otlp/conventions.h"

#include <fnmatch.h>
#include <string.h>

struct otlp_attribute otlp_attribute_of(const char *key, const label_vec *labels)
{
	static const struct {
		const char *label;
		struct otlp_attribute attribute;
	} known[] = {
		{ LABEL_SERVICE, { .key = "service.name" } },
		{ LABEL_HOST, { .key = "host.name" } },
		{ LABEL_PROCESS, { .key = "process.executable.name" } },
		{ LABEL_PID, { .key = "process.pid", .is_number = true } },
		/* The conventions ask for the line of /proc/PID/cgroup. */
		{ LABEL_CGROUP, { .key = "process.linux.cgroup", .prefix = "0::" } },
		{ LABEL_CONTAINER, { .key = "container.name" } },
		{ LABEL_CONTAINER_ID, { .key = "container.id" } },
		{ LABEL_POD, { .key = "k8s.pod.name" } },
		{ LABEL_POD_UID, { .key = "k8s.pod.uid" } },
		{ LABEL_NAMESPACE, { .key = "k8s.namespace.name" } },
		{ LABEL_THREAD, { .key = "thread.name", .is_of_sample = true } },
		{ LABEL_TID, { .key = "thread.id", .is_number = true, .is_of_sample = true } },
		{ LABEL_STATE, { .key = LABEL_STATE, .is_of_sample = true } },
		{ LABEL_ONE_IN, { .key = LABEL_ONE_IN, .is_number = true, .is_of_sample = true } },
	};

	if (!strcmp(key, LABEL_CONTAINER) && labels_get(labels, LABEL_POD))
		return (struct otlp_attribute){ .key = "k8s.container.name" };
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (!strcmp(key, known[i].label))
			return known[i].attribute;
	return (struct otlp_attribute){ .key = key };
}

/* A profile does not record which runtime named a frame, so its source file has to tell. */
const char *otlp_frame_type(const struct profile *profile, const struct profile_location *location)
{
	static const struct {
		enum frame_kind kind;
		const char *files, *type;
	} types[] = {
		{ FRAME_KERNEL, "*", "kernel" },
		{ FRAME_USER, "*.go", "go" },
		{ FRAME_USER, "*.rs", "rust" },
		{ FRAME_USER, "*", "native" },
		{ FRAME_INTERP, "@(*.py|*.pyc|<frozen *>)", "cpython" },
		{ FRAME_INTERP, "*.@(java|kt|scala|groovy|clj)", "jvm" },
		{ FRAME_INTERP, "@(*.?([cm])@(js|ts)?(x)|node:*)", "v8js" },
		{ FRAME_INTERP, "*.@(rb|rake|erb)", "ruby" },
		{ FRAME_INTERP, "*.@(php|phtml)", "php" },
		{ FRAME_INTERP, "*.@(pl|pm)", "perl" },
		{ FRAME_INTERP, "*.dll", "dotnet" },
	};
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);
	const char *file = profile_string(
		profile, count ? profile->functions.items[lines[count - 1].function - 1].file : 0);

	if (location->kind == FRAME_USER && !location->mapping)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (location->kind == types[i].kind && !fnmatch(types[i].files, file, FNM_EXTMATCH))
			return types[i].type;
	return NULL;
}

#include "agent/cgroup_path.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/text/parse.h"
#include "base/text/text.h"

#define HEX_DIGITS "0123456789abcdef"

#define RUNTIME_UNITS "@(containerd|docker|crio|podman|k3s?(-agent)|snap.docker.dockerd)"

/* Those that hold all that a user runs, and those that systemd-run names afresh each time. */
#define NAMELESS_UNITS "@(user@*|run-@(r+([0-9a-f])|u+([0-9])|p+([0-9])-i+([0-9])))"

static bool cut_suffix(char *name, const char *suffix)
{
	if (!ends_with(name, suffix))
		return false;
	name[strlen(name) - strlen(suffix)] = '\0';
	return true;
}

/*
 * "podUID", or "kubepods-burstable-podUID.slice" with _ for -. The UID of a static pod is 32 digits
 * with no dashes.
 */
static void find_pod(const char *name, struct cgroup_facts *facts)
{
	const char *found = starts_with(name, "kube") ? strstr(name, "-pod") : NULL;
	const char *uid = found ? found + 1 : name;
	size_t len;

	if (!starts_with(uid, "pod"))
		return;
	uid += strlen("pod");
	len = strspn(uid, HEX_DIGITS "-_");
	if ((len != 32 && len != 36) || (uid[len] && !starts_with(uid + len, ".slice")))
		return;
	/* What lies above is the node's own: containerd.service, or a container that is a node. */
	*facts = (struct cgroup_facts){ 0 };
	for (size_t i = 0; i < len; i++)
		facts->pod_uid[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
}

/* "ID", "RUNTIME-ID", "RUNTIME-ID.scope" or "SLICE:RUNTIME:ID". conmon only watches a container. */
static void find_container(char *name, struct cgroup_facts *facts)
{
	const char *id;

	cut_suffix(name, ".scope");
	if (strlen(name) < CONTAINER_ID_DIGITS || strstr(name, "conmon"))
		return;
	id = name + strlen(name) - CONTAINER_ID_DIGITS;
	if (strspn(id, HEX_DIGITS) != CONTAINER_ID_DIGITS || (id != name && !strchr("-:", id[-1])))
		return;
	memcpy(facts->container_id, id, sizeof(facts->container_id));
	/* A runtime's own unit holds all its containers, so it names none of them. */
	if (!fnmatch(RUNTIME_UNITS, facts->unit, FNM_EXTMATCH))
		*facts->unit = '\0';
}

/* systemd writes \x2d for some characters. */
static void set_unit(const char *name, struct cgroup_facts *facts)
{
	size_t len = 0;

	if (!fnmatch(NAMELESS_UNITS, name, FNM_EXTMATCH))
		name = "";
	for (; *name && *name != '@'; name++) {
		char digits[3] = "";
		uint64_t byte = (unsigned char)*name;

		if (starts_with(name, "\\x") && name[2] && name[3] &&
		    parse_hex(memcpy(digits, name + 2, 2), &byte))
			name += 3;
		facts->unit[len++] = (char)byte;
	}
	facts->unit[len] = '\0';
}

struct cgroup_facts cgroup_path_parse(const char *path)
{
	struct cgroup_facts facts = { 0 };

	while (*(path += strspn(path, "/"))) {
		size_t len = strcspn(path, "/");
		char name[NAME_MAX + 1] = "";

		if (len < sizeof(name))
			memcpy(name, path, len);
		path += len;
		if (cut_suffix(name, ".service")) {
			set_unit(name, &facts);
		} else {
			find_pod(name, &facts);
			find_container(name, &facts);
		}
	}
	return facts;
}

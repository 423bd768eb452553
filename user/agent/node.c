#include "agent/node.h"

#include <fcntl.h>
#include <limits.h>

#include "base/io/file.h"
#include "base/text/json.h"
#include "base/text/text.h"

#define POD_LOGS "/var/log/pods"	     /* NAMESPACE_POD_UID */
#define CONTAINER_LOGS "/var/log/containers" /* POD_NAMESPACE_CONTAINER-ID.log */
#define DOCKER_CONFIG "/var/lib/docker/containers/%s/config.v2.json"
#define DOCKER_CONFIG_BYTES_MAX MIB
#define LOG_NAMES_MAX 16384
#define CUT_ID_DIGITS_MIN 8 /* fewer could be another container's */

static int list_names(const char *root, const char *folder, struct strtab *names)
{
	auto_closedir DIR *dir = NULL;
	char path[PATH_MAX];
	uint32_t id = 0;

	snprintf(path, sizeof(path), "%s%s", root, folder);
	dir = opendir(path);
	for (const struct dirent *file; dir && id < LOG_NAMES_MAX && (file = readdir(dir));)
		if (strtab_intern_str(names, file->d_name, &id))
			return -ENOMEM;
	return 0;
}

/*
 * Where `name` has this ending, or NULL. The kubelet cuts a container's log before ".log", to fit
 * NAME_MAX, so such a name may have only the start of the container's ID.
 */
static const char *find_ending(const char *name, const char *ending)
{
	const char *dash = strrchr(name, '-');
	size_t len = strlen(name), left;

	if (ends_with(name, ending))
		return name + len - strlen(ending);
	if (len != NAME_MAX || !dash || !ends_with(dash, ".log"))
		return NULL;
	left = strlen(dash) - strlen(".log");
	return left > CUT_ID_DIGITS_MIN && !strncmp(dash, ending, left) ? dash : NULL;
}

/* Finds the log with this ending, and splits the rest at each _, which no Kubernetes name has. */
static void split_match(const struct strtab *names, const char *ending, char *const *fields)
{
	for (uint32_t id = 1; id < strtab_count(names); id++) {
		const char *name = strtab_str(names, id), *end = find_ending(name, ending);
		char copy[NAME_MAX + 1], *rest = copy;

		if (!end)
			continue;
		snprintf(copy, sizeof(copy), "%.*s", (int)(end - name), name);
		for (; *fields && rest; fields++)
			snprintf(*fields, sizeof(copy), "%s", strsep(&rest, "_"));
		return;
	}
}

static int find_in_kubelet(struct node *node, const struct cgroup_facts *facts,
			   struct node_names *names)
{
	char ending[CONTAINER_ID_DIGITS + 8];

	if (!node->logs_listed && (list_names(node->root, POD_LOGS, &node->pod_logs) ||
				   list_names(node->root, CONTAINER_LOGS, &node->container_logs)))
		return -ENOMEM;
	node->logs_listed = true;
	snprintf(ending, sizeof(ending), "_%s", facts->pod_uid);
	split_match(&node->pod_logs, ending, (char *[]){ names->namespace, names->pod, NULL });
	snprintf(ending, sizeof(ending), "-%s.log", facts->container_id);
	split_match(&node->container_logs, ending,
		    (char *[]){ names->pod, names->namespace, names->container, NULL });
	return 0;
}

/* Only "Name" in the outermost object counts: mounts, labels and others have one too. */
static int take_docker_name(void *ctx, const struct json_value *value)
{
	struct node_names *names = ctx;

	if (value->depth != 1 || strcmp(value->key, "Name") != 0 || *value->text != '/')
		return 0;
	snprintf(names->container, sizeof(names->container), "%s", value->text + 1);
	return 1;
}

int node_parse_docker_name(const char *json, size_t size, struct node_names *names)
{
	return json_parse(json, size, take_docker_name, names, NULL) == -ENOMEM ? -ENOMEM : 0;
}

static int find_in_docker(const struct node *node, const char *id, struct node_names *names)
{
	auto_buf struct buf json = { 0 };
	auto_close int fd = -1;
	char path[PATH_MAX];
	int ret;

	snprintf(path, sizeof(path), "%s" DOCKER_CONFIG, node->root, id);
	fd = file_open_regular(AT_FDCWD, path, NULL);
	ret = fd < 0 ? fd : file_read_fd(fd, DOCKER_CONFIG_BYTES_MAX, &json);
	if (!ret)
		ret = node_parse_docker_name(json.data, json.len, names);
	return ret == -ENOMEM ? ret : 0;
}

int node_find_names(struct node *node, const struct cgroup_facts *facts, struct node_names *names)
{
	*names = (struct node_names){ 0 };
	if (*facts->pod_uid)
		return find_in_kubelet(node, facts, names);
	return *facts->container_id ? find_in_docker(node, facts->container_id, names) : 0;
}

void node_free(struct node *node)
{
	strtab_free(&node->pod_logs);
	strtab_free(&node->container_logs);
}

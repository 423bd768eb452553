#include "agent/labeller.h"

#include <ctype.h>

#include "agent/node.h"
#include "agent/workload.h"
#include "base/text/text.h"
#include "profile/merge.h"

struct pass {
	const char *host;
	struct node node;
	struct strtab kernel_threads;

	/* What is known of the set of labels that is being rewritten. */
	struct cgroup_facts facts;
	struct node_names names;
	char cgroup[LABEL_VALUE_BYTES_MAX + 1];
	char workload[NODE_NAME_BYTES], service[2 * NODE_NAME_BYTES];
};

static void pass_free(struct pass *pass)
{
	node_free(&pass->node);
	strtab_free(&pass->kernel_threads);
}

static bool is_valid_key(const char *key)
{
	size_t len = 0;

	while (key[len] == '_' || (isascii(key[len]) && isalnum(key[len])))
		len++;
	return len && len <= LABEL_KEY_BYTES_MAX && !key[len] && !isdigit(*key);
}

int labeller_check(struct label label, struct error *err)
{
	static const char *const taken[] = { LABEL_PROCESS, LABEL_STATE, LABEL_TYPE,  LABEL_PID,
					     LABEL_THREAD,  LABEL_TID,	 LABEL_ONE_IN };
	size_t len = strlen(label.value);

	if (!is_valid_key(label.key) || starts_with(label.key, "__"))
		return error_set(err, -EINVAL,
				 "a key is up to %d letters, digits and _, and starts with neither "
				 "a digit nor __",
				 LABEL_KEY_BYTES_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		if (!strcmp(label.key, taken[i]))
			return error_set(err, -EINVAL, "that key is kprof's own");
	if (!len || len > LABEL_VALUE_BYTES_MAX || !text_is_clean(label.value, len))
		return error_set(err, -EINVAL, "a value is one line of UTF-8, of 1 to %d bytes",
				 LABEL_VALUE_BYTES_MAX);
	return 0;
}

/* Only a task that never leaves the kernel has ret_from_fork at the root of its stack. */
static bool starts_in_kernel(const struct profile *profile, uint32_t stack_id)
{
	size_t depth;
	const uint32_t *stack = profile_stack(profile, stack_id, &depth);
	const struct profile_location *root;

	if (!depth)
		return false;
	root = &profile->locations.items[stack[depth - 1] - 1];
	return root->kind == FRAME_KERNEL &&
	       starts_with(profile_location_name(profile, root), "ret_from_fork");
}

/* Where v2 is not mounted, the root has no path. */
static bool is_in_root_cgroup(const struct profile *profile, uint32_t labels)
{
	const char *path = profile_label(profile, labels, LABEL_CGROUP);

	return !path || !*path || !strcmp(path, "/");
}

static int find_kernel_threads(struct pass *pass, const struct profile *profile)
{
	uint32_t id;

	vec_for_each(sample, &profile->samples)
		if (starts_in_kernel(profile, sample->stack) &&
		    is_in_root_cgroup(profile, sample->labels) &&
		    strtab_intern_str(&pass->kernel_threads,
				      profile_label(profile, sample->labels, LABEL_PROCESS), &id))
			return -ENOMEM;
	return 0;
}

/* Leaves the service empty where only the program can name it. */
static void name_service(struct pass *pass)
{
	const struct node_names *names = &pass->names;

	snprintf(pass->workload, sizeof(pass->workload), "%s", names->pod);
	if (*pass->workload) {
		workload_of_pod(pass->workload, pass->host);
		snprintf(pass->service, sizeof(pass->service), "%s/%s", names->namespace,
			 pass->workload);
	} else {
		snprintf(pass->service, sizeof(pass->service), "%s",
			 *names->container ? names->container : pass->facts.unit);
		workload_of_task(pass->service);
	}
}

static const char *service_of(const struct pass *pass, const char *process)
{
	uint32_t id;

	if (*pass->service)
		return pass->service;
	if (!*process)
		return "unknown";
	return strtab_find(&pass->kernel_threads, process, strlen(process), &id) ? "kernel"
										 : process;
}

static int set_labels(const struct pass *pass, label_vec *labels)
{
	const struct label found[] = {
		{ LABEL_HOST, pass->host },
		{ LABEL_SERVICE, service_of(pass, labels_get(labels, LABEL_PROCESS) ?: "") },
		{ LABEL_CGROUP, pass->cgroup },
		{ LABEL_CONTAINER_ID, pass->facts.container_id },
		{ LABEL_CONTAINER, pass->names.container },
		{ LABEL_POD_UID, pass->facts.pod_uid },
		{ LABEL_POD, pass->names.pod },
		{ LABEL_NAMESPACE, pass->names.namespace },
		{ LABEL_WORKLOAD, pass->workload },
	};

	for (size_t i = 0; i < ARRAY_SIZE(found); i++)
		if (*found[i].value && labels_set(labels, found[i].key, found[i].value))
			return -ENOMEM;
	return 0;
}

static int relabel(void *ctx, label_vec *labels)
{
	const char *cgroup = labels_get(labels, LABEL_CGROUP) ?: "";
	struct pass *pass = ctx;

	snprintf(pass->cgroup, sizeof(pass->cgroup), "%s", cgroup);
	pass->facts = cgroup_path_parse(cgroup);
	if (node_find_names(&pass->node, &pass->facts, &pass->names))
		return -ENOMEM;
	name_service(pass);
	return set_labels(pass, labels);
}

int labeller_apply(const struct labeller *labeller, struct profile **profile, struct error *err)
{
	struct pass pass with_cleanup(pass_free) = {
		.host = labels_get(&labeller->own, LABEL_HOST) ?: labeller->host,
		.node.root = labeller->node_root,
	};
	struct merge_options options = { .relabel = relabel,
					 .ctx = &pass,
					 .add = labeller->own.items,
					 .add_count = labeller->own.len };
	struct profile *labelled with_cleanup(profile_freep) = profile_new();
	int ret = labelled ? find_kernel_threads(&pass, *profile) : -ENOMEM;

	ret = ret ?: profile_merge_with(labelled, *profile, &options, err);
	ret = ret ?: profile_add_string(labelled, pass.host, &labelled->meta.host);
	if (ret)
		return ret;
	profile_free(*profile);
	*profile = take_ptr(labelled);
	return 0;
}

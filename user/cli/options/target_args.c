#include "cli/options/target_args.h"

#include <ctype.h>
#include <fcntl.h>

#include "agent/cgroup_search.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "cli/options/invocation.h"
#include "wire/control.h"

static const struct option_spec target_specs[] = {
	{ "pid", 'p', "PID,...", "these processes, with all their threads and descendants",
	  OPTION_IDS(struct capture_target, pids) },
	{ "tid", 't', "TID,...", "these threads", OPTION_IDS(struct capture_target, tids) },
	{ "name", 0, "NAME", "every process of that program, now and later",
	  OPTION_TEXT(struct capture_target, name) },
	{ "unit", 0, "UNIT", "a systemd unit; .service may be left off",
	  OPTION_TEXT(struct capture_target, unit) },
	{ "container", 0, "NAME", "a container, by its name or the start of its ID",
	  OPTION_TEXT(struct capture_target, container) },
	{ "cgroup", 0, "PATH", "a cgroup's directory and all below it",
	  OPTION_DIR(struct capture_target, cgroup) },
	{ "all", 'a', NULL, "every process", OPTION_FLAG(struct capture_target, all) },
	{ "idle", 0, NULL, "with -a, idle CPUs too", OPTION_FLAG(struct capture_target, idle) },
	{ "no-children", 0, NULL, "leave out descendants, present and future",
	  OPTION_FLAG(struct capture_target, no_children) },
	{ "cpu", 'C', "LIST", "only these CPUs, such as 0,2-5",
	  OPTION_CPUS(struct capture_target, cpus) },
	{ 0 },
};

const struct option_group target_group = { "Target", target_specs };

int target_args_count(const struct capture_target *target)
{
	return (target->pids.len || target->tids.len) + !!target->name + !!target->unit +
	       !!target->container + !!target->cgroup + target->all;
}

int target_args_check(const struct capture_target *target, const char *program, struct error *err)
{
	const int kinds = target_args_count(target);

	if (!kinds && !program)
		return usage_error(err,
				   "nothing to sample: give -p PID, --name NAME, --cgroup PATH, -a "
				   "or -- COMMAND");
	if (program && isdigit((unsigned char)program[0]) && target->pids.len)
		return usage_error(err, "unexpected argument '%.200s': join PIDs with commas",
				   program);
	if (program && kinds && !target->all)
		return usage_error(err, "unexpected argument '%.200s': give a target or a command",
				   program);
	if (kinds > 1)
		return usage_error(err, "-p, --name, --unit, --container, --cgroup and -a exclude "
					"each other: give one");
	if (target->idle && !target->all)
		return usage_error(err, "--idle needs -a");
	return 0;
}

int target_args_resolve(struct invocation *call, struct capture_target *target,
			const char *node_root, struct error *err)
{
	const char *word = target->name ?: target->unit ?: target->container;
	auto_buf struct buf path = { 0 };
	int ret;

	if (!word)
		return 0;
	if (!*word || strchr(word, '/'))
		return usage_error(err, "'%.200s' is no name: it is empty, or a path", word);
	if (target->name) {
		target->all = true;
		return strlen(word) < NAME_WORDS * sizeof(uint64_t)
			       ? 0
			       : usage_error(err, "--name takes at most %zu bytes",
					     NAME_WORDS * sizeof(uint64_t) - 1);
	}
	ret = target->unit ? cgroup_search_unit(word, &path, err)
			   : cgroup_search_container(word, node_root, &path, err);
	if (ret)
		return ret;
	target->cgroup = arena_copy(&call->arena, path.data, path.len);
	return target->cgroup ? 0 : -ENOMEM;
}

static void label_tasks(const struct capture_target *target, struct target_label *label)
{
	uint32_t first = target->pids.len ? target->pids.items[0] : target->tids.items[0];
	size_t more = target->pids.len + target->tids.len - 1;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/comm", first);
	if (file_read_text(AT_FDCWD, path, label->name, sizeof(label->name)))
		strcpy(label->name, "process");
	snprintf(label->description, sizeof(label->description),
		 more ? "%s (%s %u) and %zu more" : "%s (%s %u)", label->name,
		 target->pids.len ? "PID" : "TID", first, more);
}

struct target_label target_args_label(const struct capture_target *target, const char *program)
{
	struct target_label label = { "all", "every process" };

	if (target->pids.len || target->tids.len) {
		label_tasks(target, &label);
	} else if (target->name || target->unit || target->container) {
		const char *word = target->name ?: target->unit ?: target->container;

		snprintf(label.name, sizeof(label.name), "%s", word);
		snprintf(label.description, sizeof(label.description), "%s %s",
			 target->name	? "every process of"
			 : target->unit ? "unit"
					: "container",
			 word);
	} else if (!target->all) {
		const char *path = target->cgroup ?: program;

		snprintf(label.name, sizeof(label.name), "%s",
			 *path_base(path) ? path_base(path) : "cgroup");
		snprintf(label.description, sizeof(label.description), "%s%s",
			 target->cgroup ? "cgroup " : "", path);
	}
	text_clean_in_place(label.description);
	for (char *c = label.name; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("+-.", *c))
			*c = '_';
	return label;
}

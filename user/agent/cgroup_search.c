#include "agent/cgroup_search.h"

#include "agent/node.h"
#include "base/cgroup_mounts.h"
#include "base/io/file.h"
#include "base/log.h"
#include "base/text/text.h"

#define DEPTH_MAX 32
#define LISTED_MAX 4

enum fit {
	FIT_NONE,
	FIT_LOOSE, /* it counts only if nothing fits well */
	FIT_WELL,
};

struct search {
	const char *wanted;
	int (*judge)(struct search *search, const char *path); /* an enum fit, or -errno */
	bool is_in_every_hierarchy; /* as a container is, and a unit is not */
	struct node node;
	const struct cgroup_mount *mount; /* that is being searched */
	const struct cgroup_mount *best_mount;
	enum fit best;
	size_t count;	  /* of the cgroups that fit so well */
	struct buf found; /* their paths, with commas between */
};

static void search_free(struct search *search)
{
	node_free(&search->node);
	buf_free(&search->found);
}

static void note_fit(struct search *search, enum fit fit, const char *path)
{
	if (fit > search->best) {
		search->best = fit;
		search->best_mount = search->mount;
		search->count = 0;
		buf_truncate(&search->found, 0);
	}
	if (fit == search->best && search->mount == search->best_mount &&
	    search->count++ < LISTED_MAX)
		buf_printf(&search->found, "%s%s", search->found.len ? ", " : "", path);
}

/* What lies below a cgroup that fits is a part of it. */
/* NOLINTNEXTLINE(misc-no-recursion): at most DEPTH_MAX deep */
static int search_below(struct search *search, struct buf *path, unsigned int depth)
{
	auto_closedir DIR *dir = depth < DEPTH_MAX ? opendir(buf_str(path)) : NULL;
	const size_t len = path->len;
	int ret = 0;

	for (const struct dirent *entry; ret >= 0 && dir && (entry = readdir(dir));) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;
		buf_printf(path, "/%s", entry->d_name);
		ret = buf_status(path) ?: search->judge(search, buf_str(path));
		if (ret > 0)
			note_fit(search, (enum fit)ret, buf_str(path));
		else if (!ret)
			ret = search_below(search, path, depth + 1);
		buf_truncate(path, len);
	}
	return MIN(ret, 0);
}

/* v2 tells a target's CPU time, and perf events can be bound to a cgroup of perf_event. */
static bool is_preferred(const struct search *search, const struct cgroup_mount *mount)
{
	return !mount->hierarchy ||
	       (search->is_in_every_hierarchy && cgroup_mount_has(mount, "perf_event"));
}

/* Several hierarchies may have the same cgroup, so only the first with the best fit counts. */
static int search_mounts(struct search *search, const struct cgroup_mounts *mounts, bool preferred)
{
	auto_buf struct buf dir = { 0 };
	int ret = 0;

	vec_for_each(mount, &mounts->all) {
		if (ret || search->best == FIT_WELL || is_preferred(search, mount) != preferred)
			continue;
		search->mount = mount;
		buf_truncate(&dir, 0);
		buf_puts(&dir, mount->dir);
		ret = search_below(search, &dir, 0);
	}
	return ret;
}

static int run(struct search *search, const char *noun, struct buf *path, struct error *err)
{
	struct cgroup_mounts mounts auto_cgroup_mounts = { 0 };
	int ret = cgroup_mounts_read_own(&mounts);

	if (!ret && !mounts.all.len)
		return error_set(err, -ENOENT, "no cgroups are mounted, so no %s can be found",
				 noun);
	ret = ret ?: search_mounts(search, &mounts, true);
	ret = ret ?: search_mounts(search, &mounts, false);
	ret = ret ?: buf_status(&search->found);
	if (ret)
		return ret;
	if (!search->count)
		return error_set(err, -ENOENT, "no running %s is called '%.200s'", noun,
				 search->wanted);
	if (search->count > 1)
		return error_set(err, -EEXIST, "%zu %ss fit '%.100s'; give --cgroup one of %s%s",
				 search->count, noun, search->wanted, buf_str(&search->found),
				 search->count > LISTED_MAX ? ", ..." : "");
	if (search->best == FIT_LOOSE)
		log_info("Taking %s for %s.", buf_str(&search->found), search->wanted);
	buf_puts(path, buf_str(&search->found));
	return buf_status(path);
}

/* A user's or a container's own systemd may have a unit of that name. A container's is not meant.
 */
static int judge_unit(struct search *search, const char *path)
{
	const char *name = path_base(path), *rest = name + strlen(search->wanted);

	if (!starts_with(name, search->wanted) || (*rest && strcmp(rest, ".service") != 0) ||
	    !strchr(name, '.'))
		return FIT_NONE;
	if (*cgroup_path_parse(path).container_id)
		return FIT_NONE;
	return strstr(path, "/user@") ? FIT_LOOSE : FIT_WELL;
}

static int judge_container(struct search *search, const char *path)
{
	const struct cgroup_facts facts = cgroup_path_parse(path);
	struct node_names names;

	if (!*facts.container_id || !strstr(path_base(path), facts.container_id))
		return FIT_NONE;
	if (node_find_names(&search->node, &facts, &names))
		return -ENOMEM;
	if (!strcmp(names.container, search->wanted))
		return FIT_WELL;
	return starts_with(facts.container_id, search->wanted) ? FIT_LOOSE : FIT_NONE;
}

int cgroup_search_unit(const char *unit, struct buf *path, struct error *err)
{
	struct search search with_cleanup(search_free) = { .wanted = unit, .judge = judge_unit };

	return run(&search, "unit", path, err);
}

int cgroup_search_container(const char *name, const char *node_root, struct buf *path,
			    struct error *err)
{
	struct search search with_cleanup(search_free) = { .wanted = name,
							   .judge = judge_container,
							   .is_in_every_hierarchy = true,
							   .node.root = node_root };

	return run(&search, "container", path, err);
}

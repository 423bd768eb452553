#include "proc/cgroup.h"

#include <fcntl.h>

#include "base/cgroup_mounts.h"
#include "base/clock.h"
#include "base/container/cache.h"
#include "base/container/hashmap.h"
#include "base/io/file.h"
#include "base/text/parse.h"
#include "base/text/text.h"
#include "proc/procfs.h"
#include "wire/records.h"

#define FILEID_KERNFS 0xfe /* a file handle that is a cgroup's ID */
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define LISTING_BYTES (4 * PATH_MAX) /* of /proc/PID/cgroup */
#define MADE_UP_ID (1ULL << 62)	     /* no cgroup has one so high */

struct open_mount {
	const struct cgroup_mount *mount; /* NULL if the hierarchy has none */
	int fd;
};

struct cgroup_names {
	int proc_fd;
	uint32_t v1_hierarchy;
	struct cgroup_mounts mounts;
	struct open_mount v1, v2;
	struct cache paths; /* by ID */
};

/* Whether it starts above kprof's cgroup namespace, as a host's mount in a container does. */
static bool is_foreign(const struct cgroup_mount *mount)
{
	return cgroup_path_below(mount->top, "/..");
}

/* Writes the path of an open cgroup of that mount. A foreign mount's start stands for the root. */
static bool read_path(const struct cgroup_mount *mount, int fd, char path[PATH_MAX])
{
	char link[PROC_PATH_BYTES], dir[PATH_MAX] = { 0 };
	const char *rest, *top = is_foreign(mount) ? "" : mount->top;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	rest = readlink(link, dir, sizeof(dir) - 1) > 0 ? cgroup_path_below(dir, mount->dir) : NULL;
	return rest && snprintf(path, PATH_MAX, "%s%s", top, *rest || *top ? rest : "/") < PATH_MAX;
}

/* Takes `fd` if it is a cgroup, and else closes it. */
static bool take_cgroup(const struct cgroup_mounts *mounts, int fd, struct cgroup *cgroup)
{
	struct stat st;

	cgroup->fd = -1;
	*cgroup->path = '\0';
	vec_for_each(mount, &mounts->all) {
		if (fd < 0 || fstat(fd, &st) || st.st_dev != mount->device)
			continue;
		cgroup->fd = fd;
		cgroup->id = st.st_ino | (mount->hierarchy ? CGROUP_ID_V1 : 0);
		cgroup->hierarchy = mount->hierarchy;
		cgroup->has_perf_event = mount->hierarchy ? cgroup_mount_has(mount, "perf_event")
							  : mounts->v2_has_perf_event;
		if (!is_foreign(mount) && read_path(mount, fd, cgroup->path))
			break;
	}
	if (cgroup->fd < 0)
		close_fd(&fd);
	return cgroup->fd >= 0;
}

int cgroup_open(const char *path, struct cgroup *cgroup, struct error *err)
{
	struct cgroup_mounts mounts auto_cgroup_mounts = { 0 };
	const char *relative = strcmp(path, "/") ? path + strspn(path, "/") : ".";
	int fd;

	if (cgroup_mounts_read_own(&mounts))
		return -ENOMEM;
	if (!mounts.all.len)
		return error_set(err, -ENOENT,
				 "no cgroups are mounted, so %s cannot be sampled; use -p", path);
	fd = open(path, DIRECTORY_FLAGS);
	if (take_cgroup(&mounts, fd, cgroup))
		return 0;
	vec_for_each(mount, &mounts.all) {
		auto_close int mount_fd = cgroup_mount_open(mount);

		if (take_cgroup(&mounts, openat(mount_fd, relative, DIRECTORY_FLAGS), cgroup))
			return 0;
	}
	return error_set(err, -ENOENT,
			 fd >= 0 ? "%s is not a cgroup's directory; those are below %s"
				 : "no cgroup is called %s; they are below %s",
			 path, mounts.all.items[0].dir);
}

int cgroup_read_cpu_ns(int cgroup_fd, uint64_t *cpu_ns)
{
	char text[128];
	const char *number = text;
	uint64_t cpu_us;
	int ret;

	if (!file_read_text(cgroup_fd, "cpuacct.usage", text, sizeof(text)))
		return scan_dec(&number, cpu_ns) ? 0 : -EINVAL;
	ret = file_read_text(cgroup_fd, "cpu.stat", text, sizeof(text));
	number += strlen("usage_usec ");
	if (ret || !starts_with(text, "usage_usec ") || !scan_dec(&number, &cpu_us))
		return ret ?: -EINVAL;
	*cpu_ns = cpu_us * NS_PER_US;
	return 0;
}

int cgroup_host_read(struct cgroup_host *host)
{
	struct cgroup_mounts mounts auto_cgroup_mounts = { 0 };
	const int ret = cgroup_mounts_read_own(&mounts);

	*host = (struct cgroup_host){ .v2_has_perf_event = mounts.v2_has_perf_event };
	vec_for_each(mount, &mounts.all) {
		if (!host->v1_hierarchy && cgroup_mount_tells_of_services(mount))
			host->v1_hierarchy = mount->hierarchy;
	}
	return ret;
}

static struct open_mount open_hierarchy(const struct cgroup_mounts *mounts, uint32_t hierarchy)
{
	vec_for_each(mount, &mounts->all) {
		const int fd = mount->hierarchy == hierarchy ? cgroup_mount_open(mount) : -1;

		if (fd >= 0)
			return (struct open_mount){ mount, fd };
	}
	return (struct open_mount){ .fd = -1 };
}

struct cgroup_names *cgroup_names_new(int proc_fd, uint32_t v1_hierarchy)
{
	struct cgroup_names *names = malloc(sizeof(*names));

	if (!names)
		return NULL;
	*names = (struct cgroup_names){ .proc_fd = proc_fd,
					.v1_hierarchy = v1_hierarchy,
					.v1.fd = -1,
					.v2.fd = -1,
					.paths.max_entries = CGROUP_NAMES_MAX };
	if (cgroup_mounts_read_own(&names->mounts)) {
		cgroup_names_free(names);
		return NULL;
	}
	names->v2 = open_hierarchy(&names->mounts, 0);
	if (v1_hierarchy)
		names->v1 = open_hierarchy(&names->mounts, v1_hierarchy);
	return names;
}

void cgroup_names_free(struct cgroup_names *names)
{
	if (!names)
		return;
	close_fd(&names->v1.fd);
	close_fd(&names->v2.fd);
	cgroup_mounts_free(&names->mounts);
	cache_free(&names->paths);
	free(names);
}

/* Exact, also after the process has ended or moved. It needs CAP_DAC_READ_SEARCH. */
static bool find_by_id(const struct open_mount *in, uint64_t id, char path[PATH_MAX])
{
	union {
		struct file_handle handle;
		char bytes[sizeof(struct file_handle) + sizeof(id)];
	} key = { .handle = { .handle_bytes = sizeof(id), .handle_type = FILEID_KERNFS } };
	auto_close int fd = -1;

	memcpy(key.bytes + sizeof(key.handle), &id, sizeof(id));
	if (in->mount)
		fd = open_by_handle_at(in->fd, &key.handle, DIRECTORY_FLAGS);
	return fd >= 0 && read_path(in->mount, fd, path);
}

/* The text of /proc/TID/cgroup, after a newline. */
static int read_listing(const struct cgroup_names *names, uint32_t tid, char text[LISTING_BYTES])
{
	char path[PROC_PATH_BYTES];

	text[0] = '\n';
	return file_read_text(names->proc_fd, procfs_path(path, tid, "cgroup"), text + 1,
			      LISTING_BYTES - 1);
}

/* A cgroup's name cannot hold a newline. One outside kprof's namespace starts with "/..". */
static bool find_in_listing(const char *text, uint32_t hierarchy, char path[PATH_MAX])
{
	char start[16];
	const int len = snprintf(start, sizeof(start), "\n%u:", hierarchy);
	const char *line = strstr(text, start), *colon = line ? strchr(line + len, ':') : NULL;

	if (colon)
		snprintf(path, PATH_MAX, "%.*s", (int)strcspn(colon + 1, "\n"), colon + 1);
	return colon;
}

const char *cgroup_names_get(struct cgroup_names *names, uint64_t id, uint32_t pid)
{
	char *known = cache_get(&names->paths, &id, sizeof(id));
	const bool is_v1 = id & CGROUP_ID_V1;
	char text[LISTING_BYTES], path[PATH_MAX];

	if (known || !id)
		return known;
	if (!find_by_id(is_v1 ? &names->v1 : &names->v2, id & ~CGROUP_ID_V1, path)) {
		if (read_listing(names, pid, text) ||
		    !find_in_listing(text, is_v1 ? names->v1_hierarchy : 0, path))
			return NULL;
		/* No root has an ID of v1, but a process shows there once it begins to end. */
		if (is_v1 && !strcmp(path, "/"))
			return NULL;
	}
	known = cache_add(&names->paths, &id, sizeof(id), strlen(path) + 1);
	return known ? memcpy(known, path, strlen(path) + 1) : NULL;
}

/* A cgroup that the mount does not show gets an ID that only tells it from others. */
static uint64_t id_of(const struct open_mount *in, const char *path)
{
	const char *rest = in->mount ? cgroup_path_below(path, in->mount->top) : NULL;
	struct stat st;

	if (rest && !cgroup_path_below(rest, "/..") &&
	    !fstatat(in->fd, rest + strspn(rest, "/"), &st, AT_EMPTY_PATH))
		return st.st_ino;
	return hash_bytes(path, strlen(path)) >> 2 | MADE_UP_ID;
}

int cgroup_names_locate(const struct cgroup_names *names, uint32_t tid, const struct cgroup *target,
			struct cgroup_membership *membership)
{
	char text[LISTING_BYTES], v1[PATH_MAX] = "/", v2[PATH_MAX] = "/";
	const int ret = read_listing(names, tid, text);
	struct proc_stat stat;
	bool is_in_v1;

	if (ret)
		return ret;
	find_in_listing(text, 0, v2);
	is_in_v1 = names->v1_hierarchy && find_in_listing(text, names->v1_hierarchy, v1) &&
		   strcmp(v1, "/") != 0;
	/* v1 shows a thread at the root from the moment that it begins to end. */
	if (names->v1_hierarchy && !is_in_v1 &&
	    (procfs_read_stat(names->proc_fd, tid, &stat) || stat.is_exiting))
		return -ESRCH;
	*membership = (struct cgroup_membership){
		.id = is_in_v1 ? id_of(&names->v1, v1) | CGROUP_ID_V1 : id_of(&names->v2, v2),
		.is_in_target =
			target && cgroup_path_below(target->hierarchy ? v1 : v2, target->path),
	};
	return 0;
}

#include "proc/cgroup.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/container/cache.h"
#include "base/io/file.h"
#include "base/text/parse.h"
#include "base/text/text.h"
#include "proc/procfs.h"

#define FILEID_KERNFS 0xfe /* a file handle that is a cgroup's ID */
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

struct cgroup_names {
	int proc_fd, mount_fd;
	char mount[PATH_MAX];
	struct cache paths; /* by ID */
};

int cgroup_open_mount(char mount[PATH_MAX])
{
	auto_fclose FILE *mounts = fopen("/proc/self/mounts", "re");
	char line[2 * PATH_MAX];
	struct mntent entry;

	while (mounts && getmntent_r(mounts, &entry, line, sizeof(line))) {
		int fd = strcmp(entry.mnt_type, "cgroup2") ? -1
							   : open(entry.mnt_dir, DIRECTORY_FLAGS);

		if (fd >= 0) {
			snprintf(mount, PATH_MAX, "%s", entry.mnt_dir);
			return fd;
		}
	}
	return -ENOENT;
}

static bool is_cgroup(int fd)
{
	struct statfs fs;

	return fd >= 0 && !fstatfs(fd, &fs) && fs.f_type == CGROUP2_SUPER_MAGIC;
}

int cgroup_open(const char *path, uint64_t *id, struct error *err)
{
	auto_close int fd = open(path, DIRECTORY_FLAGS);
	const bool exists = fd >= 0;
	auto_close int mount_fd = -1;
	char mount[PATH_MAX];
	struct stat st;

	if (!is_cgroup(fd)) {
		close_fd(&fd);
		mount_fd = cgroup_open_mount(mount);
		if (mount_fd < 0)
			return error_set(
				err, mount_fd,
				"cgroup v2 is not mounted, so %s cannot be sampled; use -p", path);
		fd = openat(mount_fd, strcmp(path, "/") ? path + strspn(path, "/") : ".",
			    DIRECTORY_FLAGS);
	}
	if (!is_cgroup(fd) || fstat(fd, &st))
		return error_set(err, -ENOENT,
				 exists ? "%s is not a cgroup v2 directory; those are below %s"
					: "no cgroup is called %s; they are below %s",
				 path, mount_fd < 0 ? "/sys/fs/cgroup" : mount);
	*id = st.st_ino;
	return take_fd(fd);
}

int cgroup_read_cpu_ns(int cgroup_fd, uint64_t *cpu_ns)
{
	char text[128];
	const char *number = text + strlen("usage_usec ");
	int ret = file_read_text(cgroup_fd, "cpu.stat", text, sizeof(text));
	uint64_t cpu_us;

	if (ret || !starts_with(text, "usage_usec ") || !scan_dec(&number, &cpu_us))
		return ret ?: -EINVAL;
	*cpu_ns = cpu_us * NS_PER_US;
	return 0;
}

struct cgroup_names *cgroup_names_new(int proc_fd)
{
	struct cgroup_names *names = calloc(1, sizeof(*names));

	if (names) {
		names->proc_fd = proc_fd;
		names->mount_fd = cgroup_open_mount(names->mount);
		names->paths.max_entries = CGROUP_NAMES_MAX;
	}
	return names;
}

void cgroup_names_free(struct cgroup_names *names)
{
	if (!names)
		return;
	close_fd(&names->mount_fd);
	cache_free(&names->paths);
	free(names);
}

/* Exact, also after the process has ended or moved. It needs CAP_DAC_READ_SEARCH. */
static const char *find_by_id(const struct cgroup_names *names, uint64_t id, char *text,
			      size_t size)
{
	union {
		struct file_handle handle;
		char bytes[sizeof(struct file_handle) + sizeof(id)];
	} key = { .handle = { .handle_bytes = sizeof(id), .handle_type = FILEID_KERNFS } };
	const size_t prefix = strlen(names->mount);
	char link[PROC_PATH_BYTES];
	auto_close int fd = -1;
	ssize_t length;

	memcpy(key.bytes + sizeof(key.handle), &id, sizeof(id));
	if (names->mount_fd >= 0)
		fd = open_by_handle_at(names->mount_fd, &key.handle, DIRECTORY_FLAGS);
	snprintf(link, sizeof(link), "self/fd/%d", fd);
	length = fd < 0 ? -1 : readlinkat(names->proc_fd, link, text, size - 1);
	if (length < 0)
		return NULL;
	text[length] = '\0';
	if (!starts_with(text, names->mount) || (text[prefix] && text[prefix] != '/'))
		return NULL;
	return text[prefix] ? text + prefix : "/";
}

/* This also serves for cgroups outside kprof's cgroup namespace, whose paths start with "/..". */
static const char *find_by_pid(const struct cgroup_names *names, uint32_t pid, char *text,
			       size_t size)
{
	char path[PROC_PATH_BYTES];
	const char *line;

	text[0] = '\n';
	if (file_read_text(names->proc_fd, procfs_path(path, pid, "cgroup"), text + 1, size - 1))
		return NULL;
	/* The v2 line is the last, and a cgroup's name cannot hold a newline. */
	line = strstr(text, "\n0::");
	return line ? line + strlen("\n0::") : NULL;
}

const char *cgroup_names_get(struct cgroup_names *names, uint64_t id, uint32_t pid)
{
	char *known = cache_get(&names->paths, &id, sizeof(id));
	char text[4 * PATH_MAX];
	const char *path;

	if (known)
		return known;
	path = find_by_id(names, id, text, sizeof(text))
		       ?: find_by_pid(names, pid, text, sizeof(text));
	known = path ? cache_add(&names->paths, &id, sizeof(id), strlen(path) + 1) : NULL;
	return known ? memcpy(known, path, strlen(path) + 1) : NULL;
}

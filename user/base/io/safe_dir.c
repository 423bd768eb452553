#include "base/io/safe_dir.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/io/sudo.h"

#define LINKS_MAX 40 /* in one path, as in the kernel */

static int walk_path(int dir_fd, const char *path, mode_t make_mode, unsigned int *links);

static int find_dir(int dir_fd, const char *name, int flags)
{
	int fd = openat(dir_fd, name, O_PATH | O_CLOEXEC | O_DIRECTORY | flags);

	return fd < 0 ? neg_errno() : fd;
}

/* `name` in `dir_fd` is no directory, and may be a link to one. */
static int follow_link(int dir_fd, const char *name, unsigned int *links)
{
	auto_close int link_fd = openat(dir_fd, name, O_PATH | O_CLOEXEC | O_NOFOLLOW), fd = -1;
	auto_free char *target = calloc(1, PATH_MAX + 1);
	struct stat link, reached;
	struct statfs fs;

	if (!target || link_fd < 0 || fstat(link_fd, &link) || fstatfs(link_fd, &fs))
		return neg_errno();
	if (!S_ISLNK(link.st_mode))
		return -ENOTDIR;
	if (++*links > LINKS_MAX)
		return -ELOOP;
	/* The kernel makes links such as /proc/PID/root, and their text is not where they lead. */
	if (fs.f_type == PROC_SUPER_MAGIC)
		return find_dir(dir_fd, name, 0);
	if (readlinkat(link_fd, "", target, PATH_MAX) < 0)
		return neg_errno();
	fd = walk_path(dir_fd, target, 0, links);
	if (fd < 0 || geteuid() || sudo_trusts(link.st_uid))
		return take_fd(fd);
	return !fstat(fd, &reached) && reached.st_uid == link.st_uid ? take_fd(fd) : -ELOOP;
}

static int step_down(int dir_fd, const char *name, mode_t make_mode, unsigned int *links)
{
	int fd = find_dir(dir_fd, name, O_NOFOLLOW);

	if (fd == -ENOENT && make_mode) {
		if (mkdirat(dir_fd, name, make_mode) && errno != EEXIST)
			return neg_errno();
		fd = find_dir(dir_fd, name, O_NOFOLLOW);
	}
	return fd == -ENOTDIR ? follow_link(dir_fd, name, links) : fd;
}

static int walk_path(int dir_fd, const char *path, mode_t make_mode, unsigned int *links)
{
	auto_free char *copy = strdup(path);
	int fd = copy ? find_dir(dir_fd, *path == '/' ? "/" : ".", 0) : -ENOMEM;

	for (char *rest = copy, *name; fd >= 0 && (name = strsep(&rest, "/"));) {
		int above_fd = fd;

		if (!*name)
			continue;
		fd = step_down(above_fd, name, make_mode, links);
		close(above_fd);
	}
	return fd;
}

int safe_dir_open(int dir_fd, const char *path, mode_t make_mode)
{
	unsigned int links = 0;

	return *path ? walk_path(dir_fd, path, make_mode, &links) : -ENOENT;
}

int safe_dir_open_parent(int dir_fd, const char *path)
{
	const char *slash = strrchr(path, '/');
	auto_free char *parent = slash ? strndup(path, (size_t)(slash + 1 - path)) : strdup(".");

	return parent ? safe_dir_open(dir_fd, parent, 0) : -ENOMEM;
}

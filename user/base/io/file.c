#include "base/io/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/io/safe_dir.h"

/* Files of /proc, /sys and their kin are called regular, but opening one can run a driver. */
static bool is_made_by_kernel(int fd, const struct stat *st)
{
	static const uint32_t types[] = { PROC_SUPER_MAGIC,   SYSFS_MAGIC,	   DEBUGFS_MAGIC,
					  TRACEFS_MAGIC,      SECURITYFS_MAGIC,	   SELINUX_MAGIC,
					  CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, BPF_FS_MAGIC };
	struct statfs fs;

	/* Such files have no blocks. That is tested first, since fstatfs() is slow over NFS. */
	if (st->st_blocks || fstatfs(fd, &fs))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if ((uint32_t)fs.f_type == types[i])
			return true;
	return false;
}

/* Opening a device can act on it, so the type is checked on an O_PATH descriptor first. */
static int reopen_regular(int path_fd, struct stat *st)
{
	struct stat own;
	char link[48];
	int fd;

	if (fstat(path_fd, st ? st : (st = &own)))
		return neg_errno();
	if (!S_ISREG(st->st_mode) || is_made_by_kernel(path_fd, st))
		return S_ISLNK(st->st_mode) ? -ELOOP : -ENOTSUP;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	/* O_NONBLOCK: do not wait for the holder of a lease. */
	fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return fd < 0 ? neg_errno() : fd;
}

int file_open_regular(int dir_fd, const char *path, struct stat *st)
{
	auto_close int path_fd = openat(dir_fd, path, O_PATH | O_CLOEXEC);

	return path_fd < 0 ? neg_errno() : reopen_regular(path_fd, st);
}

int file_find_in_root(int root_fd, const char *path, bool follow_last)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC | (follow_last ? 0 : O_NOFOLLOW),
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	long fd = -1;

	/* A rename or mount anywhere during the lookup gives EAGAIN. */
	for (int tries = 0; tries < 8; tries++) {
		fd = syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
		if (fd >= 0 || errno != EAGAIN)
			break;
	}
	return fd < 0 ? neg_errno() : (int)fd;
}

int file_open_in_root(int root_fd, const char *path, bool follow_last, struct stat *st)
{
	auto_close int path_fd = file_find_in_root(root_fd, path, follow_last);

	return path_fd < 0 ? path_fd : reopen_regular(path_fd, st);
}

int file_read_fd(int fd, size_t max_bytes, struct buf *out)
{
	for (size_t total = 0; total <= max_bytes;) {
		size_t chunk = MIN(MAX(total, 4 * KIB), MIB);
		char *room = buf_reserve(out, chunk);
		ssize_t got;

		if (!room)
			return -ENOMEM;
		got = TEMP_FAILURE_RETRY(read(fd, room, chunk));
		if (got <= 0)
			return got ? neg_errno() : 0;
		buf_commit(out, (size_t)got);
		total += (size_t)got;
	}
	return -EFBIG;
}

int file_read(int dir_fd, const char *path, size_t max_bytes, struct buf *out)
{
	auto_close int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? neg_errno() : file_read_fd(fd, max_bytes, out);
}

int file_read_text(int dir_fd, const char *path, char *text, size_t size)
{
	auto_close int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, text, size - 1));

	if (got < 0)
		return neg_errno();
	if (got && text[got - 1] == '\n')
		got--;
	text[got] = '\0';
	return 0;
}

int file_read_at(int fd, void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)data + done, size - done, (off_t)(offset + done)));

		if (got <= 0)
			return got ? neg_errno() : -ENODATA;
		done += (size_t)got;
	}
	return 0;
}

int file_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

		if (put < 0)
			return neg_errno();
		done += (size_t)put;
	}
	return 0;
}

uint64_t file_hole_bytes(int fd, uint64_t size_bytes)
{
	uint64_t hole_bytes = 0;

	for (off_t at = 0, hole;
	     (hole = lseek(fd, at, SEEK_HOLE)) >= at && (uint64_t)hole < size_bytes;) {
		at = lseek(fd, hole, SEEK_DATA);
		if (at <= hole)
			return hole_bytes + size_bytes - (uint64_t)hole;
		hole_bytes += (uint64_t)(at - hole);
	}
	return hole_bytes;
}

int file_make_dirs(const char *path, mode_t mode)
{
	auto_close int fd = safe_dir_open(AT_FDCWD, path, mode);

	return MIN(fd, 0);
}

int file_open_dir_to_fill(const char *path, mode_t mode)
{
	auto_close int path_fd = safe_dir_open(AT_FDCWD, path, mode);
	auto_free char *bare = strdup(path);
	struct stat st;
	int fd;

	if (path_fd < 0 || !bare)
		return path_fd < 0 ? path_fd : -ENOMEM;
	/* A trailing slash would make the kernel follow a link, so it is removed. */
	for (size_t len = strlen(bare); len > 1 && bare[len - 1] == '/';)
		bare[--len] = '\0';
	if (lstat(bare, &st))
		return neg_errno();
	if (S_ISLNK(st.st_mode) && st.st_uid && st.st_uid != geteuid())
		return -ELOOP;
	fd = openat(path_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? neg_errno() : fd;
}

const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

DIR *file_open_listing(int dir_fd, const char *path)
{
	auto_close int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (dir)
		take_fd(fd);
	return dir;
}

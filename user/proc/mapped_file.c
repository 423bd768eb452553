#include "proc/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "proc/procfs.h"

static bool lies_on(int fd, unsigned long magic)
{
	struct statfs fs;

	return !fstatfs(fd, &fs) && (unsigned int)fs.f_type == magic;
}

/* overlayfs and btrfs give stat() a device of their own, and overlayfs may set an inode's top. */
static bool is_same_inode(int fd, const struct stat *st, const struct map_entry *entry)
{
	if (st->st_ino == entry->inode && st->st_dev == entry->device)
		return true;
	if (st->st_ino == entry->inode && lies_on(fd, BTRFS_SUPER_MAGIC))
		return true;
	return (uint32_t)st->st_ino == (uint32_t)entry->inode && lies_on(fd, OVERLAYFS_SUPER_MAGIC);
}

/* Once the process has let go of an inode, its number may be given to a new file. */
static bool is_same_generation(const struct clock *clock, int fd, const struct stat *st,
			       const struct map_entry *entry)
{
	const uint64_t now = clock_realtime_ns(clock);
	const uint64_t mapped_at = entry->since_ns + (now - clock_monotonic_ns(clock));
	const uint64_t changed_at = timespec_ns(st->st_ctim);
	long generation = 0;

	/* A time in the future is another machine's clock, and says nothing. */
	if (entry->since_ns && changed_at > mapped_at && changed_at <= now)
		return false;
	return !entry->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) ||
	       (uint32_t)generation == (uint32_t)entry->generation;
}

static bool link_reads(int proc_fd, const char *link, const char *name)
{
	char target[PATH_MAX];
	const ssize_t length = readlinkat(proc_fd, link, target, sizeof(target));

	return length == (ssize_t)strlen(name) && !memcmp(target, name, (size_t)length);
}

/* This reaches deleted and memfd files too, for as long as the mapping lasts. */
static int open_through(int proc_fd, const char *link, const struct map_entry *entry)
{
	struct stat st;
	auto_close int fd = file_open_regular(proc_fd, link, &st);

	if (fd < 0)
		return fd;
	/* A file that overlayfs has copied up keeps its old number in stat(), but not in maps. */
	if (is_same_inode(fd, &st, entry) ||
	    (lies_on(fd, OVERLAYFS_SUPER_MAGIC) && link_reads(proc_fd, link, entry->name)))
		return take_fd(fd);
	return -ESTALE;
}

static int open_by_name(const struct clock *clock, const struct root *root, const char *path,
			const struct map_entry *entry)
{
	struct stat st;
	auto_close int fd = root ? file_open_in_root(root->fd, path, true, &st)
				 : file_open_regular(AT_FDCWD, path, &st);

	if (fd < 0)
		return fd;
	return is_same_inode(fd, &st, entry) && is_same_generation(clock, fd, &st, entry)
		       ? take_fd(fd)
		       : -ESTALE;
}

int mapped_file_open(const struct system *system, uint32_t tid, const struct root *root,
		     const char *path, const struct map_entry *entry)
{
	char link[PROC_PATH_BYTES];
	int fd;

	snprintf(link, sizeof(link), "%u/map_files/%" PRIx64 "-%" PRIx64, tid, entry->start,
		 entry->end);
	fd = open_through(system->proc_fd, link, entry);
	if (fd < 0 && root && root->is_foreign)
		fd = open_by_name(system->clock, root, path, entry);
	/* maps gives the paths of a process in a chroot from kprof's root. */
	if (fd < 0)
		fd = open_by_name(system->clock, NULL, path, entry);
	/* Unlike map_files, this needs no CAP_CHECKPOINT_RESTORE. */
	if (fd < 0)
		fd = open_through(system->proc_fd, procfs_path(link, tid, "exe"), entry);
	return fd;
}

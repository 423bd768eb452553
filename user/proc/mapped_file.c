#include "proc/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "proc/procfs.h"
#include "proc/snapshot.h"

/* A file that may be the mapped one. */
struct candidate {
	int fd;
	struct stat st;
	enum snapshot_kind kind;
};

/* overlayfs and btrfs give stat() a device of their own, and overlayfs may set an inode's top. */
static bool is_same_inode(const struct candidate *found, const struct map_entry *entry)
{
	if (found->kind == SNAPSHOT_OVERLAY)
		return (uint32_t)found->st.st_ino == (uint32_t)entry->inode;
	return found->st.st_ino == entry->inode &&
	       (found->st.st_dev == entry->device || found->kind == SNAPSHOT_BTRFS);
}

static uint64_t mapped_real_ns(const struct mapped_file *file)
{
	const struct clock *clock = file->system->clock;

	return file->entry->since_ns + (clock_realtime_ns(clock) - clock_monotonic_ns(clock));
}

/* A time in the future is another machine's clock, and says nothing. */
static bool changed_since_mapped(const struct mapped_file *file, const struct candidate *found)
{
	const uint64_t changed_ns = timespec_ns(found->st.st_ctim);

	return file->entry->since_ns && changed_ns > mapped_real_ns(file) &&
	       changed_ns <= clock_realtime_ns(file->system->clock);
}

/* Once the process has let go of an inode, its number may be given to a new file. */
static bool is_same_generation(const struct mapped_file *file, const struct candidate *found)
{
	long generation = 0;

	return !changed_since_mapped(file, found) &&
	       (!file->entry->generation || ioctl(found->fd, FS_IOC_GETVERSION, &generation) ||
		(uint32_t)generation == (uint32_t)file->entry->generation);
}

/* Whether the path leads into the same snapshot as when the mapping was reported. */
static bool is_path_settled(const struct mapped_file *file, const struct root *root,
			    const struct candidate *found)
{
	if (!file->entry->since_ns)
		return !strcmp(file->path, file->entry->name);
	return (root || file->mounts_changed_ns < file->entry->since_ns) &&
	       snapshot_path_is_settled(root, file->path, found->fd, mapped_real_ns(file));
}

/* Writing to a file of an overlay makes a copy, which its path and map_files lead to from then. */
static bool is_changed_copy(const struct mapped_file *file, const struct candidate *found)
{
	const bool has_changed = changed_since_mapped(file, found);
	enum snapshot_match match;

	if (found->kind != SNAPSHOT_OVERLAY || (file->entry->since_ns && !has_changed))
		return false;
	match = snapshot_compare(file->process, file->entry, found->fd);
	return match == SNAPSHOT_DIFFERENT || (match == SNAPSHOT_UNREADABLE && has_changed);
}

static bool link_reads(int proc_fd, const char *link, const char *name)
{
	char target[PATH_MAX];
	const ssize_t length = readlinkat(proc_fd, link, target, sizeof(target));

	return length == (ssize_t)strlen(name) && !memcmp(target, name, (size_t)length);
}

static bool is_superseded(const struct mapped_file *file)
{
	return file->entry->since_ns && file->witness.is_superseded &&
	       file->witness.is_superseded(file->witness.ctx, file->process->pid, file->entry);
}

/* This reaches deleted and memfd files too, for as long as the mapping lasts. */
static int open_through(const struct mapped_file *file, const char *link, bool is_by_address)
{
	const int proc_fd = file->system->proc_fd;
	struct candidate found;
	auto_close int fd = found.fd = file_open_regular(proc_fd, link, &found.st);
	bool has_same_name, is_unmoved;

	if (fd < 0)
		return fd;
	found.kind = snapshot_kind_of(fd);
	if (!found.kind)
		return is_same_inode(&found, file->entry) ? take_fd(fd) : -ESTALE;
	has_same_name = link_reads(proc_fd, link, file->entry->name);
	/* A file that overlayfs has copied up keeps its old number in stat(), but not in maps. */
	if (!is_same_inode(&found, file->entry) &&
	    !(found.kind == SNAPSHOT_OVERLAY && has_same_name))
		return -ESTALE;
	if (!has_same_name && !is_by_address)
		return -ESTALE;
	/* The link shows the present, when another snapshot's file may be at the same address. */
	is_unmoved = has_same_name && !changed_since_mapped(file, &found) &&
		     is_path_settled(file, file->root, &found);
	if (!is_unmoved && is_superseded(file))
		return -ESTALE;
	return is_changed_copy(file, &found) ? -ESTALE : take_fd(fd);
}

static int open_by_name(const struct mapped_file *file, const struct root *root)
{
	struct candidate found;
	auto_close int fd = found.fd =
		root ? file_open_in_root(root->fd, file->path, true, &found.st)
		     : file_open_regular(AT_FDCWD, file->path, &found.st);

	if (fd < 0)
		return fd;
	found.kind = snapshot_kind_of(fd);
	if (!is_same_inode(&found, file->entry) || !is_same_generation(file, &found))
		return -ESTALE;
	if (found.kind && (!is_path_settled(file, root, &found) || is_changed_copy(file, &found)))
		return -ESTALE;
	return take_fd(fd);
}

/*
 * maps gives the paths of a process in a chroot from kprof's root, where the side band gives them
 * from the process's. A container's root may be a snapshot of kprof's, with the same numbers.
 */
static int open_outside_root(const struct mapped_file *file)
{
	auto_close int fd = open_by_name(file, NULL);

	if (fd < 0 || !snapshot_kind_of(fd) || !file->root)
		return take_fd(fd);
	return snapshot_compare(file->process, file->entry, fd) == SNAPSHOT_SAME ? take_fd(fd)
										 : -ESTALE;
}

int mapped_file_open(const struct mapped_file *file)
{
	const uint32_t tid = file->process->live_tid;
	char link[PROC_PATH_BYTES];
	int fd;

	snprintf(link, sizeof(link), "%u/map_files/%" PRIx64 "-%" PRIx64, tid, file->entry->start,
		 file->entry->end);
	fd = open_through(file, link, true);
	if (fd < 0 && file->root)
		fd = open_by_name(file, file->root);
	if (fd < 0)
		fd = open_outside_root(file);
	/* Unlike map_files, this needs no CAP_CHECKPOINT_RESTORE. */
	if (fd < 0)
		fd = open_through(file, procfs_path(link, tid, "exe"), false);
	return fd;
}

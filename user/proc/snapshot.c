#include "proc/snapshot.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/io/file.h"

#define TICK_NS (10 * NS_PER_MS) /* by which a file's times may lag */
#define COMPARED_BYTES 4096
#define PATCHED_SHARE 4 /* breakpoints and text relocations change less than one byte in these */

enum snapshot_kind snapshot_kind_of(int fd)
{
	struct statfs fs;

	if (fstatfs(fd, &fs))
		return SNAPSHOT_NONE;
	if ((unsigned int)fs.f_type == BTRFS_SUPER_MAGIC)
		return SNAPSHOT_BTRFS;
	return (unsigned int)fs.f_type == OVERLAYFS_SUPER_MAGIC ? SNAPSHOT_OVERLAY : SNAPSHOT_NONE;
}

static bool changed_since(const struct stat *st, uint64_t since_real_ns)
{
	return timespec_ns(st->st_ctim) + TICK_NS > since_real_ns;
}

/* A rename changes the directory and its parent. A new snapshot inherits its origin's times. */
static bool may_be_replaced(const struct stat *parent, const struct stat *dir,
			    uint64_t since_real_ns)
{
	return changed_since(parent, since_real_ns) &&
	       (dir->st_dev != parent->st_dev || changed_since(dir, since_real_ns));
}

bool snapshot_path_is_settled(const struct root *root, const char *path, int fd,
			      uint64_t since_real_ns)
{
	const bool is_overlay = snapshot_kind_of(fd) == SNAPSHOT_OVERLAY;
	auto_close int dir_fd =
		openat(root ? root->fd : AT_FDCWD, root ? "." : "/", O_PATH | O_CLOEXEC);
	auto_free char *names = strdup(path);
	struct stat file, dir, parent;
	char *rest = names;

	if (!names || fstat(fd, &file) || fstat(dir_fd, &dir))
		return false;
	while (is_overlay ? snapshot_kind_of(dir_fd) != SNAPSHOT_OVERLAY
			  : dir.st_dev != file.st_dev) {
		const char *name = strtok_r(rest, "/", &rest);
		auto_close int parent_fd = take_fd(dir_fd);

		parent = dir;
		dir_fd = name ? openat(parent_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
		if (dir_fd < 0 || fstat(dir_fd, &dir) ||
		    may_be_replaced(&parent, &dir, since_real_ns))
			return false;
	}
	return true;
}

static bool headers_differ(const struct process *process, const struct map_entry *entry, int fd)
{
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;
	const GElf_Phdr *first, *code = NULL;
	char page[COMPARED_BYTES];
	const size_t size = sizeof(Elf32_Ehdr);
	uint64_t runtime_addr;

	if (elf_file_open(fd, &file))
		return false;
	first = elf_file_segment(file, PT_LOAD);
	vec_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && !code &&
		    entry->file_off < segment->p_offset + segment->p_filesz)
			code = segment;
	if (!code || first->p_offset)
		return false;
	runtime_addr =
		entry->start - entry->file_off + code->p_offset - code->p_vaddr + first->p_vaddr;
	/* Code that was mapped by hand may have no headers, or another file's, before it. */
	if (process_read_memory(process, runtime_addr, page, sizeof(page)) ||
	    memcmp(page, ELFMAG, SELFMAG) != 0)
		return false;
	vec_for_each(note, &file->segments) {
		struct cursor mapped = cursor_at(cursor_over(page, sizeof(page)), note->p_offset);
		struct cursor stored = cursor_at(file->bytes, note->p_offset);
		const void *left = cursor_bytes(&mapped, note->p_filesz);
		const void *right = cursor_bytes(&stored, note->p_filesz);

		if (note->p_type == PT_NOTE && left && right &&
		    memcmp(left, right, note->p_filesz) != 0)
			return true;
	}
	return memcmp(page, file->bytes.data, MIN(size, file->bytes.size)) != 0;
}

enum snapshot_match snapshot_compare(const struct process *process, const struct map_entry *entry,
				     int fd)
{
	char mapped[COMPARED_BYTES], stored[COMPARED_BYTES] = { 0 };
	size_t differing = 0;

	if (process_read_memory(process, entry->start, mapped, sizeof(mapped)) ||
	    pread(fd, stored, sizeof(stored), (off_t)entry->file_off) < 0)
		return SNAPSHOT_UNREADABLE;
	for (size_t i = 0; i < sizeof(mapped); i++)
		differing += mapped[i] != stored[i];
	return differing > sizeof(mapped) / PATCHED_SHARE || headers_differ(process, entry, fd)
		       ? SNAPSHOT_DIFFERENT
		       : SNAPSHOT_SAME;
}

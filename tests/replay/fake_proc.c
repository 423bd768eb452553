#include "replay/fake_proc.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "proc/maps.h"
#include "proc/procfs.h"

void fake_proc_open(struct fake_proc *proc, const char *root)
{
	char path[PATH_MAX];

	/* On tmpfs, as in /proc, a folder's number of links tells how many threads it holds. */
	*proc = (struct fake_proc){ .dir = "/dev/shm/kprof-replay-XXXXXX",
				    .root = root ?: "",
				    .threads = HASHMAP_INIT(struct tape_thread, char) };
	TAPE_MUST(mkdtemp(proc->dir));
	snprintf(path, sizeof(path), "%s/proc", proc->dir);
	proc->fd = file_open_dir_to_fill(path, 0700);
	TAPE_MUST(proc->fd >= 0);
}

static int remove_one(const char *path, const struct stat *st UNUSED, int type UNUSED,
		      struct FTW *where UNUSED)
{
	return remove(path);
}

static void remove_tree(const char *path)
{
	nftw(path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

void fake_proc_close(struct fake_proc *proc)
{
	close_fd(&proc->fd);
	remove_tree(proc->dir);
	hashmap_free(&proc->threads);
}

static uint64_t own_cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void fake_proc_add_thread(struct fake_proc *proc, struct tape_thread thread)
{
	char path[PROC_PATH_BYTES];
	bool is_new;

	TAPE_MUST(hashmap_put(&proc->threads, &thread, &is_new));
	if (!is_new)
		return;
	proc->cpu_ns -= own_cpu_ns();
	if (!mkdirat(proc->fd, procfs_path(path, thread.pid, ""), 0700)) {
		TAPE_MUST(!mkdirat(proc->fd, procfs_path(path, thread.pid, "task"), 0700));
		TAPE_MUST(!symlinkat(*proc->root ? proc->root : "/", proc->fd,
				     procfs_path(path, thread.pid, "root")));
	}
	snprintf(path, sizeof(path), "%u/task/%u", thread.pid, thread.tid);
	mkdirat(proc->fd, path, 0700);
	proc->cpu_ns += own_cpu_ns();
}

static bool remove_thread(struct fake_proc *proc, struct tape_thread thread)
{
	char path[PATH_MAX];

	if (!hashmap_remove(&proc->threads, &thread))
		return false;
	/* The first thread keeps its folder for as long as any other lives. */
	snprintf(path, sizeof(path), "%u/task/%u", thread.pid, thread.tid);
	if (thread.tid != thread.pid)
		unlinkat(proc->fd, path, AT_REMOVEDIR);
	if (hashmap_get(&proc->threads, &(struct tape_thread){ thread.pid, thread.pid }) ||
	    procfs_count_threads(proc->fd, thread.pid) > 1)
		return false;
	snprintf(path, sizeof(path), "%s/proc/%u", proc->dir, thread.pid);
	remove_tree(path);
	return true;
}

bool fake_proc_remove_thread(struct fake_proc *proc, struct tape_thread thread)
{
	const uint64_t start_ns = own_cpu_ns();
	const bool was_last = remove_thread(proc, thread);

	proc->cpu_ns += own_cpu_ns() - start_ns;
	return was_last;
}

void fake_proc_identify(const struct fake_proc *proc, const char *name, uint64_t *device,
			uint64_t *inode)
{
	const struct map_entry entry = { .name = name };
	char path[2 * PATH_MAX];
	const char *original = path + strlen(proc->root);
	struct stat st, original_st;

	*device = *inode = 0;
	snprintf(path, sizeof(path), "%s%.*s", proc->root, (int)map_entry_path_length(&entry),
		 name);
	if (map_entry_kind(&entry) != MAP_KIND_FILE || stat(path, &st))
		return;
	/* An interpreter's samples name its file by identity, so the original is best while it
	 * lasts. */
	if (*proc->root && !stat(original, &original_st) && !access(original, R_OK) &&
	    original_st.st_size == st.st_size &&
	    timespec_ns(original_st.st_mtim) == timespec_ns(st.st_mtim))
		st = original_st;
	*device = st.st_dev;
	*inode = st.st_ino;
}

/* Keeps the lines of code, and gives each the identity of the file that stands for its own. */
static void write_maps(const struct fake_proc *proc, const char *text, int fd)
{
	auto_free char *copy = strdup(text);
	struct map_entry entry;
	char *rest = copy;

	for (const char *line; (line = strsep(&rest, "\n"));) {
		if (!maps_parse_line(line, &entry))
			continue;
		fake_proc_identify(proc, entry.name, &entry.device, &entry.inode);
		dprintf(fd, "%" PRIx64 "-%" PRIx64 " r-xp %" PRIx64 " %x:%x %" PRIu64 " %s\n",
			entry.start, entry.end, entry.file_off, major(entry.device),
			minor(entry.device), entry.inode, entry.name);
	}
}

void fake_proc_write(struct fake_proc *proc, const struct tape_proc_file *file)
{
	char path[PROC_PATH_BYTES];
	auto_close int fd = -1;

	fake_proc_add_thread(proc, (struct tape_thread){ file->pid, file->pid });
	unlinkat(proc->fd, procfs_path(path, file->pid, file->name), 0);
	if (!strcmp(file->name, "exe")) {
		TAPE_MUST(!symlinkat(file->text, proc->fd, path));
		return;
	}
	fd = openat(proc->fd, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	TAPE_MUST(fd >= 0);
	if (!strcmp(file->name, "maps"))
		write_maps(proc, file->text, fd);
	else
		TAPE_MUST(!file_write_all(fd, file->text, strlen(file->text)));
}

#include "proc/inspect.h"

#include <fcntl.h>
#include <limits.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/io/lines.h"
#include "proc/procfs.h"

#define MAPS_LINE_MAX_BYTES (5 * PATH_MAX) /* a newline in a path takes four bytes */

static int add_entry(struct object_store *store, struct process *process,
		     const struct map_entry *entry, const char *program)
{
	struct object *object with_cleanup(object_unrefp) = NULL;
	int ret = object_store_get(store, process, entry, &object);
	struct mapping mapping;

	if (ret)
		return ret;
	if (object && !process->main && !strcmp(entry->name, program))
		process->main = object_ref(object);
	mapping = mapping_of_entry(entry, object);
	return address_space_map(&process->mappings, &mapping);
}

static int read_maps(struct object_store *store, struct process *process, const char *program)
{
	char path[PROC_PATH_BYTES], *line;
	auto_close int fd =
		openat(object_store_system(store)->proc_fd,
		       procfs_path(path, process->live_tid, "maps"), O_RDONLY | O_CLOEXEC);
	struct line_reader reader with_cleanup(line_reader_free) =
		line_reader_over(fd, MAPS_LINE_MAX_BYTES);
	struct map_entry entry;
	int ret;

	if (fd < 0)
		return errno == ENOENT ? -ESRCH : neg_errno();
	/* If the mappings change meanwhile, lines may overlap. The later one is the newer. */
	while ((ret = line_reader_next(&reader, &line, NULL)) > 0 || ret == -E2BIG) {
		ret = ret > 0 && maps_parse_line(line, &entry)
			      ? add_entry(store, process, &entry, program)
			      : 0;
		if (ret)
			return ret;
	}
	return ret ?: reader.number ? 0 : -ESRCH;
}

/* The file offset of the code that the kernel loaded first, which it calls startcode. */
static bool find_code_offset(struct object *object, uint64_t *file_off)
{
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;

	if (object_open_elf(object, &file))
		return false;
	vec_for_each(segment, &file->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
			*file_off = segment->p_offset;
			return true;
		}
	}
	return false;
}

/* Some programs move their own code to anonymous huge pages, at the same address. */
static void reclaim_moved_code(int proc_fd, struct process *process, const char *program)
{
	struct address_space reading with_cleanup(address_space_clear) =
		address_space_copy(&process->mappings);
	char path[PROC_PATH_BYTES];
	struct proc_stat stat = { 0 };
	bool has_stat = false;
	uint64_t code_off;

	address_space_for_each(mapping, &reading, 0) {
		struct mapping moved = *mapping;

		if (mapping->object)
			continue;
		if (!has_stat && procfs_read_stat(proc_fd, process->live_tid, &stat))
			return;
		has_stat = true;
		if (mapping->end <= stat.code_start || mapping->start >= stat.code_end)
			continue;
		procfs_path(path, process->live_tid, "exe");
		if (!process->main && object_new(file_open_regular(proc_fd, path, NULL), program,
						 process->root, &process->main))
			return;
		if (!find_code_offset(process->main, &code_off))
			return;
		moved.object = process->main;
		moved.file_off = code_off + (mapping->start - stat.code_start);
		if (address_space_map(&process->mappings, &moved))
			return;
	}
}

int process_inspect(struct object_store *store, struct process *process)
{
	const int proc_fd = object_store_system(store)->proc_fd;
	char path[PROC_PATH_BYTES], program[PATH_MAX];
	const uint32_t tid = procfs_find_live_thread(proc_fd, process->pid);
	ssize_t length;
	int ret;

	if (!tid)
		return -ESRCH;
	process->live_tid = tid;
	root_unref(process->root);
	process->root = object_store_get_root(store, tid);
	length = readlinkat(proc_fd, procfs_path(path, tid, "exe"), program, sizeof(program) - 1);
	program[MAX(length, 0)] = '\0';
	ret = read_maps(store, process, program);
	if (!ret)
		reclaim_moved_code(proc_fd, process, program);
	return ret;
}

uint64_t process_start_time_ns(const struct proc_stat *stat)
{
	const uint64_t now_ns = monotonic_ns();
	const uint64_t suspended_ns = clock_ns(CLOCK_BOOTTIME) - now_ns;
	const int64_t start_ns = (int64_t)(stat->start_boot_ns -
					   (uint64_t)clock_own_offsets().boot_ns - suspended_ns);

	return (uint64_t)MAX(start_ns, 0);
}

int process_open(int proc_fd, uint32_t pid, struct process **process, struct error *err)
{
	const struct system system = system_live(proc_fd);
	struct object_store *store with_cleanup(object_store_freep) = object_store_new(&system);
	struct process *made with_cleanup(process_freep) = process_new(pid, 1);
	struct proc_status status;
	struct proc_stat stat;
	int ret;

	if (!store || !made)
		return -ENOMEM;
	ret = procfs_read_status(proc_fd, pid, &status);
	ret = ret ?: procfs_read_stat(proc_fd, status.pid, &stat);
	if (ret == -ENOENT || ret == -ESRCH)
		return error_set(err, -ESRCH, "no process has the PID %u", pid);
	if (ret)
		return error_sys(err, ret, "cannot read process %u", pid);
	made->pid = status.pid;
	made->inner_pid = status.inner_pid;
	made->uid = status.uid;
	made->start_time_ns = process_start_time_ns(&stat);
	ret = process_inspect(store, made);
	if (ret == -ESRCH)
		return error_set(err, ret, "process %u has ended, or is a kernel thread", pid);
	if (ret == -EACCES)
		return error_set(err, ret, "may not read the memory map of process %u; use sudo",
				 pid);
	if (ret)
		return error_sys(err, ret, "cannot read the memory map of process %u", pid);
	*process = take_ptr(made);
	return 0;
}

#include "recorder/task_filter.h"

#include "base/io/file.h"
#include "base/text/parse.h"
#include "base/text/text.h"
#include "proc/procfs.h"

#define TASKS_MAX 65536
#define CGROUP_INTERVAL_NS (100 * NS_PER_MS) /* of samples, between two readings of a thread's */
#define ANCESTORS_MAX 32

/* A process runs the target's program if either name fits, as in bpf/target.h. */
struct program {
	bool comm_fits, file_fits;
	bool awaits_file; /* after an exec, whose first mapping of a file is the program */
};

struct thread {
	struct cgroup_membership membership;
	bool is_read;
	uint32_t parent_tid; /* 0 for a thread from before the run */
	uint64_t due_ns;
};

static bool comm_fits(const struct task_filter *filter, const char *comm)
{
	return !strncmp(comm, filter->name, SAMPLE_NAME_BYTES - 1);
}

static bool file_fits(const struct task_filter *filter, const char *path)
{
	const char *base = path_base(path);
	const size_t len = strlen(filter->name);

	return starts_with(base, filter->name) && (!base[len] || !strcmp(base + len, " (deleted)"));
}

static void put_program(struct task_filter *filter, uint32_t pid, struct program program)
{
	struct program *kept = cache_add(&filter->programs, &pid, sizeof(pid), sizeof(*kept));

	if (kept)
		*kept = program;
}

static struct program get_program(struct task_filter *filter, uint32_t pid)
{
	const struct program *known = cache_get(&filter->programs, &pid, sizeof(pid));
	char path[PROC_PATH_BYTES], comm[64], file[PATH_MAX];
	struct program program = { 0 };
	ssize_t len;

	if (known)
		return *known;
	if (file_read_text(filter->proc_fd, procfs_path(path, pid, "comm"), comm, sizeof(comm)))
		return program;
	procfs_path(path, procfs_find_live_thread(filter->proc_fd, pid), "exe");
	len = readlinkat(filter->proc_fd, path, file, sizeof(file) - 1);
	file[MAX(len, 0)] = '\0';
	program.comm_fits = comm_fits(filter, comm);
	program.file_fits = file_fits(filter, file);
	put_program(filter, pid, program);
	return program;
}

static void follow_program(struct task_filter *filter, const struct side_event *event)
{
	struct program program;

	if (event->kind == SIDE_FORK) {
		program = get_program(filter, event->parent_pid);
	} else if (event->kind == SIDE_EXEC) {
		program = (struct program){ .comm_fits = comm_fits(filter, event->name),
					    .awaits_file = true };
	} else if (event->kind == SIDE_NAME && event->tid == event->pid) {
		program = get_program(filter, event->pid);
		program.comm_fits = comm_fits(filter, event->name);
	} else if (event->kind == SIDE_MMAP && event->inode) {
		program = get_program(filter, event->pid);
		if (!program.awaits_file)
			return;
		program.awaits_file = false;
		program.file_fits = file_fits(filter, event->name);
	} else {
		return;
	}
	put_program(filter, event->pid, program);
}

static struct thread *add_thread(struct task_filter *filter, uint32_t tid, uint32_t parent_tid)
{
	struct thread *added = cache_add(&filter->threads, &tid, sizeof(tid), sizeof(*added));

	if (added)
		added->parent_tid = parent_tid;
	return added;
}

/* A thread that has ended keeps its last reading. */
static struct thread get_thread(struct task_filter *filter, uint32_t tid, uint64_t time_ns)
{
	struct thread *thread =
		cache_get(&filter->threads, &tid, sizeof(tid)) ?: add_thread(filter, tid, 0);

	if (thread && time_ns >= thread->due_ns) {
		thread->due_ns = time_ns + CGROUP_INTERVAL_NS;
		thread->is_read |= !cgroup_names_locate(filter->cgroups, tid, filter->cgroup,
							&thread->membership);
	}
	return thread ? *thread : (struct thread){ 0 };
}

/* The thread's own cgroup, or else that of its nearest ancestor that could be read. */
static struct cgroup_membership find_membership(struct task_filter *filter, uint32_t pid,
						uint32_t tid, uint64_t time_ns)
{
	struct thread thread = get_thread(filter, tid, time_ns);

	thread.parent_tid = thread.parent_tid ?: pid;
	for (int i = 0; i < ANCESTORS_MAX && !thread.is_read && thread.parent_tid; i++)
		thread = get_thread(filter, thread.parent_tid, time_ns);
	return thread.membership;
}

/* A target may end before its first sample is read. */
static void read_processes(struct task_filter *filter)
{
	auto_closedir DIR *dir = file_open_listing(filter->proc_fd, ".");
	uint64_t pid;

	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		if (!parse_dec(entry->d_name, &pid))
			continue;
		if (filter->name)
			get_program(filter, (uint32_t)pid);
		if (filter->cgroup)
			get_thread(filter, (uint32_t)pid, 0);
	}
}

int task_filter_init(struct task_filter *filter, const struct target *target,
		     const struct capture_setup *setup)
{
	const bool filters_cgroup = target->named->cgroup && !target->cgroup.has_perf_event;

	*filter = (struct task_filter){ .proc_fd = target->system->proc_fd,
					.name = target->named->name,
					.cgroup = filters_cgroup ? &target->cgroup : NULL,
					.has_v1 = setup->cgroup_hierarchy,
					.programs.max_entries = TASKS_MAX,
					.threads.max_entries = TASKS_MAX };
	if (filters_cgroup || setup->labels_cgroups) {
		filter->cgroups = cgroup_names_new(filter->proc_fd, setup->cgroup_hierarchy);
		if (!filter->cgroups)
			return -ENOMEM;
	}
	if (filter->name || filter->cgroup)
		read_processes(filter);
	return 0;
}

void task_filter_free(struct task_filter *filter)
{
	cgroup_names_free(filter->cgroups);
	cache_free(&filter->programs);
	cache_free(&filter->threads);
}

void task_filter_follow(struct task_filter *filter, const struct side_event *event)
{
	if (event->kind == SIDE_LOST) {
		cache_free(&filter->programs);
		cache_free(&filter->threads);
	}
	if (filter->name)
		follow_program(filter, event);
	if (filter->cgroups && (event->kind == SIDE_FORK || event->kind == SIDE_THREAD))
		add_thread(filter, event->tid, event->parent_tid);
}

bool task_filter_has(struct task_filter *filter, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	struct program program;

	if (filter->cgroup)
		return tid && find_membership(filter, pid, tid, time_ns).is_in_target;
	if (!filter->name)
		return true;
	program = pid ? get_program(filter, pid) : (struct program){ 0 };
	return program.comm_fits || program.file_fits;
}

/* perf's own answer, where it has one, is that of v2 and is exact. */
bool task_filter_set_cgroup(struct task_filter *filter, struct sample_record *sample)
{
	const uint64_t time_ns = sample->header.time_ns;
	struct cgroup_membership membership;

	if (!filter->cgroups || !sample->tid || (sample->cgroup_id && !filter->has_v1))
		return true;
	membership = find_membership(filter, sample->pid, sample->tid, time_ns);
	if (sample->cgroup_id && !(membership.id & CGROUP_ID_V1))
		return true;
	sample->cgroup_id = membership.id;
	return get_thread(filter, sample->tid, time_ns).is_read;
}

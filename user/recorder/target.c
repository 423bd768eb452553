#include "recorder/target.h"

#include <fcntl.h>
#include <poll.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "proc/procfs.h"

static int add_process(struct target *target, uint32_t pid, struct error *err)
{
	auto_close int fd = -1;
	struct proc_status status;

	if (!procfs_read_status(target->system->proc_fd, pid, &status) && status.pid != pid)
		return error_set(err, -ESRCH, "%u is a thread of process %u; use -p %u or -t %u",
				 pid, status.pid, status.pid, pid);
	fd = target->system->watch_process(target->system, pid);
	if (fd == -ESRCH || fd == -EINVAL || fd == -ENOENT)
		return error_set(err, -ESRCH, "no process has the PID %u; find it with ps or pgrep",
				 pid);
	if (fd < 0)
		return error_sys(err, fd, "cannot watch process %u", pid);
	if (vec_push(&target->processes, pid) || vec_push(&target->pid_fds, fd))
		return -ENOMEM;
	fd = -1;
	return 0;
}

static int add_thread(struct target *target, uint32_t tid, struct error *err)
{
	struct proc_status status;

	if (procfs_read_status(target->system->proc_fd, tid, &status))
		return error_set(err, -ESRCH, "no thread has the TID %u; find it with ps -eL", tid);
	return vec_push(&target->processes, status.pid);
}

int target_open(struct target *target, const struct capture_target *named,
		const struct system *system, struct error *err)
{
	int ret = 0;

	*target = (struct target){ .named = named, .system = system, .cgroup.fd = -1 };
	vec_for_each(pid, &named->pids)
		ret = ret ?: add_process(target, *pid, err);
	vec_for_each(tid, &named->tids)
		ret = ret ?: add_thread(target, *tid, err);
	if (ret || !named->cgroup)
		return ret;
	return cgroup_open(named->cgroup, &target->cgroup, err);
}

void target_close(struct target *target)
{
	if (!target->named)
		return;
	vec_for_each(fd, &target->pid_fds)
		close_fd(fd);
	vec_free(&target->pid_fds);
	vec_free(&target->processes);
	close_fd(&target->cgroup.fd);
}

bool target_has_ended(const struct target *target)
{
	struct proc_stat stat;

	if (target->named->all ||
	    (target->cgroup.fd >= 0 && !faccessat(target->cgroup.fd, "cgroup.procs", F_OK, 0)))
		return false;
	vec_for_each(fd, &target->pid_fds) {
		if (poll(&(struct pollfd){ .fd = *fd, .events = POLLIN }, 1, 0) <= 0)
			return false;
	}
	vec_for_each(tid, &target->named->tids) {
		if (!procfs_read_stat(target->system->proc_fd, *tid, &stat) && !stat.is_zombie)
			return false;
	}
	return true;
}

/* The first line of /proc/stat: user, nice, system, idle, iowait, irq and softirq, in ticks. */
static int read_host_cpu(const struct target *target, uint64_t *cpu_ns)
{
	char text[256];
	const char *next = text + strlen("cpu");
	int ret = file_read_text(target->system->proc_fd, "stat", text, sizeof(text));
	uint64_t ticks, sum = 0;

	for (int column = 0; !ret && column < 7; column++) {
		next += strspn(next, " ");
		if (!scan_dec(&next, &ticks))
			return -EINVAL;
		if (target->named->idle || (column != 3 && column != 4))
			sum += ticks;
	}
	*cpu_ns = sum * (NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK));
	return ret;
}

int target_read_cpu(const struct target *target, struct capture *capture, uint64_t *cpu_ns)
{
	if (target->named->cpus.len || target->named->name ||
	    (target->named->cgroup && target->processes.len))
		return -ENOTSUP;
	if (target->named->all)
		return read_host_cpu(target, cpu_ns);
	if (target->named->cgroup)
		return cgroup_read_cpu_ns(target->cgroup.fd, cpu_ns);
	return capture_read_target_cpu(capture, cpu_ns);
}

static void describe_list(struct buf *text, const char *noun, const u32_vec *numbers)
{
	vec_for_each(number, numbers) {
		if (number == numbers->items)
			buf_printf(text, "%s%s %u", text->len ? " and " : "", noun, *number);
		else
			buf_printf(text, ", %u", *number);
	}
}

void target_describe(const struct target *target, struct buf *text)
{
	if (target->named->all) {
		buf_printf(text, "all processes%s%s", target->named->name ? " of " : "",
			   target->named->name ?: "");
		return;
	}
	describe_list(text, "PID", &target->named->pids);
	describe_list(text, "TID", &target->named->tids);
	if (target->named->cgroup)
		buf_printf(text, "%scgroup %s", text->len ? " and " : "", target->named->cgroup);
}

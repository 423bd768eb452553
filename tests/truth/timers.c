#include "truth/timers.h"

#include <fcntl.h>
#include <signal.h>

#include "base/clock.h"
#include "base/io/file.h"

#define RUN_NS_MIN (100 * NS_PER_US)
#define RUN_NS_SPREAD (600 * NS_PER_US)

static struct thread_timer deadline_thread;

static void read_thread_file(pid_t tid, const char *name, char *text, size_t size)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", tid, tid, name);
	if (file_read_text(AT_FDCWD, path, text, size) < 0)
		text[0] = '\0';
}

static uint64_t cpu_ns_of(pid_t tid)
{
	char text[64];

	read_thread_file(tid, "schedstat", text, sizeof(text));
	return strtoull(text, NULL, 10);
}

static bool is_running(pid_t tid)
{
	char text[128];
	const char *name_end;

	read_thread_file(tid, "stat", text, sizeof(text));
	name_end = strrchr(text, ')');
	return name_end && !strncmp(name_end, ") R", 3);
}

void thread_timer_set(struct thread_timer *timer, unsigned short random[3])
{
	timer->due_cpu_ns =
		cpu_ns_of(timer->tid) + RUN_NS_MIN + (uint64_t)nrand48(random) % RUN_NS_SPREAD;
}

void thread_timer_poll(const struct thread_timer *timer)
{
	if (cpu_ns_of(timer->tid) >= timer->due_cpu_ns && is_running(timer->tid))
		tgkill(timer->pid, timer->tid, SIGSTOP);
}

static void on_deadline(int signal UNUSED)
{
	tgkill(deadline_thread.pid, deadline_thread.tid, SIGSTOP);
}

timer_t deadline_start(const struct thread_timer *thread, uint64_t cpu_ns)
{
	const struct sigaction action = { .sa_handler = on_deadline, .sa_flags = SA_RESTART };
	clockid_t clock;
	timer_t deadline;

	deadline_thread = *thread;
	MUST(!sigaction(SIGALRM, &action, NULL) && !clock_getcpuclockid(thread->pid, &clock) &&
	     !timer_create(clock, NULL, &deadline));
	timer_settime(deadline, 0, &(struct itimerspec){ .it_value = timespec_of(cpu_ns) }, NULL);
	return deadline;
}

void deadline_cancel(timer_t deadline)
{
	timer_delete(deadline);
}

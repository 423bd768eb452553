/*
 * truth SEED STOPS GAP_US auto|fp PAGES_FILE COMMAND...
 *
 * Stops the command's threads and processes STOPS times in all, each after a random amount of its
 * own CPU time, and at most once in GAP_US. Then it kills them. Its output is described in stops.h.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "cli/child.h"
#include "truth/sampler.h"
#include "truth/stepping.h"
#include "truth/stops.h"

#define RUN_NS_MIN (100 * NS_PER_US)
#define RUN_NS_SPREAD (600 * NS_PER_US)
#define STEPPING_NS (20 * NS_PER_MS) /* of the thread's CPU time, at one stop */

/* A process between two execs. */
struct program {
	int memory_fd;
	struct oracle *oracle;
	struct stepping stepping;
};

struct thread {
	pid_t pid;
	int timer_fd, trigger_fd;
};

struct run {
	unsigned short random[3];
	uint64_t stops_left, gap_ns, last_ns;
	struct hashmap threads;	 /* by TID */
	struct hashmap programs; /* by PID; made at the first stop */
	struct stops stops;
};

/* It counts the thread's CPU time, and sends it SIGSTOP, which cannot be blocked. */
static int open_timer(pid_t tid)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_TASK_CLOCK,
					.sample_period = NS_PER_SEC };
	const int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	MUST(fd >= 0 || errno == ESRCH);
	fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, tid });
	fcntl(fd, F_SETSIG, SIGSTOP);
	fcntl(fd, F_SETFL, O_ASYNC);
	return fd;
}

static void set_timer(const struct thread *thread, uint64_t cpu_ns)
{
	ioctl(thread->timer_fd, PERF_EVENT_IOC_PERIOD, &cpu_ns);
}

static void set_random_timer(struct run *run, const struct thread *thread)
{
	set_timer(thread, RUN_NS_MIN + (uint64_t)nrand48(run->random) % RUN_NS_SPREAD);
}

static struct thread *thread_of(struct run *run, pid_t tid)
{
	char path[64], status[4096] = "";
	const char *line;
	bool is_new;
	struct thread *thread = hashmap_put(&run->threads, &tid, &is_new);

	MUST(thread);
	if (!is_new)
		return thread;
	snprintf(path, sizeof(path), "/proc/%d/status", tid);
	file_read_text(AT_FDCWD, path, status, sizeof(status));
	line = strstr(status, "\nTgid:");
	*thread = (struct thread){ line ? (pid_t)strtol(line + 6, NULL, 10) : tid, open_timer(tid),
				   sampler_open_trigger(tid) };
	set_random_timer(run, thread);
	return thread;
}

static struct program *program_of(struct run *run, pid_t pid)
{
	char path[64];
	bool is_new;
	struct program *program = hashmap_put(&run->programs, &pid, &is_new);

	MUST(program);
	if (!is_new)
		return program;
	snprintf(path, sizeof(path), "/proc/%d/mem", pid);
	program->memory_fd = open(path, O_RDWR | O_CLOEXEC);
	program->oracle = oracle_new(pid);
	stepping_init(&program->stepping);
	return program;
}

static void forget_program(struct run *run, pid_t pid)
{
	struct program *program = hashmap_get(&run->programs, &pid);

	if (!program)
		return;
	close_fd(&program->memory_fd);
	oracle_free(program->oracle);
	stepping_free(&program->stepping);
	hashmap_remove(&run->programs, &pid);
}

static void forget_thread(struct run *run, pid_t tid)
{
	struct thread *thread = hashmap_get(&run->threads, &tid);

	forget_program(run, tid);
	if (!thread)
		return;
	close_fd(&thread->timer_fd);
	close_fd(&thread->trigger_fd);
	hashmap_remove(&run->threads, &tid);
}

/* Watches frames return until the tables know the rest. What was watched overrules the tables. */
static void extend_by_stepping(struct program *program, struct tracee *tracee, struct stop *stop)
{
	struct chain *known = &stop->known;

	while (!known->is_whole && stepping_leave_frame(&program->stepping, tracee)) {
		known->addrs.len = ++stop->returns;
		oracle_walk(program->oracle, tracee, known, NULL);
	}
}

static void examine(struct run *run, const struct thread *thread, struct tracee *tracee)
{
	struct program *program = program_of(run, thread->pid);
	const struct timespec due = timespec_of(run->last_ns + run->gap_ns);
	struct stop stop = { .tid = tracee->tid };

	set_timer(thread, STEPPING_NS);
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	tracee->memory_fd = program->memory_fd;
	run->last_ns = stop.from_ns = monotonic_ns();
	if (!program->oracle || !sampler_sample(tracee, thread->trigger_fd))
		return;
	stop.to_ns = monotonic_ns();
	stop.regs = tracee->regs;
	oracle_walk(program->oracle, tracee, &stop.known, &stop.memory);
	extend_by_stepping(program, tracee, &stop);
	stop.files = strdup(oracle_files(program->oracle));
	MUST(stop.files && !vec_push(&run->stops.waiting, stop));
	run->stops_left--;
}

static void handle(struct run *run, struct tracee *tracee)
{
	long signal;

	if (WIFSTOPPED(tracee->status)) {
		const struct thread *thread = thread_of(run, tracee->tid);

		ptrace(PTRACE_GETREGS, tracee->tid, NULL, &tracee->regs);
		if (tracee->status >> 8 == SIGSTOP) {
			examine(run, thread, tracee);
			set_random_timer(run, thread);
		}
	}
	if (!WIFSTOPPED(tracee->status)) {
		forget_thread(run, tracee->tid);
		return;
	}
	if (tracee->status >> 16 == PTRACE_EVENT_EXEC)
		forget_program(run, tracee->tid);
	signal = tracee->status >> 8;
	if (signal >= NSIG || signal == SIGSTOP || tracee_undo_breakpoint(tracee))
		signal = 0;
	ptrace(PTRACE_CONT, tracee->tid, NULL, signal);
}

int main(int argc, char **argv)
{
	/* Without the stop at its exit, a first thread that is killed would not be reported. */
	const long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD |
			     PTRACE_O_EXITKILL;
	static struct run run;
	struct child child = CHILD_INIT;
	sigset_t mask;

	MUST(argc > 6);
	run = (struct run){ .random = { 0, (unsigned short)strtoul(argv[1], NULL, 10) },
			    .stops_left = strtoul(argv[2], NULL, 10),
			    .gap_ns = strtoul(argv[3], NULL, 10) * NS_PER_US,
			    .threads = HASHMAP_INIT(pid_t, struct thread),
			    .programs = HASHMAP_INIT(pid_t, struct program),
			    .stops.pages = fopen(argv[5], "we") };
	/* With the same addresses in each process, gdb need read a file only once. */
	personality(ADDR_NO_RANDOMIZE);
	sigemptyset(&mask);
	MUST(run.stops.pages &&
	     !child_hold(&child,
			 &(struct child_options){ .argv = (const char *const *)argv + 6,
						  .mask = &mask,
						  .stdout_to_stderr = true },
			 NULL));
	MUST(!ptrace(PTRACE_SEIZE, child.pid, NULL, options));
	sampler_start(child.pid, strcmp(argv[4], "fp") ? UNWIND_AUTO : UNWIND_FP);
	MUST(!child_release(&child, NULL));
	while (run.stops_left) {
		struct tracee tracee = { 0 };

		tracee.tid = waitpid(-1, &tracee.status, __WALL);
		MUST(tracee.tid > 0 && "the command lasts until the last stop");
		handle(&run, &tracee);
		stops_settle(&run.stops);
	}
	sampler_stop();
	stops_finish(&run.stops);
	return 0;
}

/*
 * truth timer|entry|middle SEED STOPS GAP_US auto|fp PAGES_FILE COMMAND...
 *
 * Stops a command STOPS times, at most once in GAP_US, and then kills it. Its output is described
 * in stops.h. `timer` stops each thread and process after random amounts of its own CPU time. The
 * others single-step one thread (follow.h): from its first instruction, or from a stop in code
 * without tables once it is under way.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "cli/child.h"
#include "truth/follow.h"
#include "truth/sampler.h"
#include "truth/stepping.h"
#include "truth/stops.h"

#define RUN_NS_MIN (100 * NS_PER_US)
#define RUN_NS_SPREAD (600 * NS_PER_US)
#define STEPPING_NS (20 * NS_PER_MS) /* of the thread's CPU time, at one stop */
#define MIDDLE_TIMER_STOPS 100

enum method {
	METHOD_TIMER,
	METHOD_ENTRY,
	METHOD_MIDDLE,
};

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
	enum method method;
	size_t timer_stops;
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
	struct stop *stop;

	tracee->memory_fd = program->memory_fd;
	if (!program->oracle)
		return;
	set_timer(thread, STEPPING_NS);
	stop = stops_add(&run->stops, program->oracle, tracee, thread->trigger_fd);
	if (stop)
		extend_by_stepping(program, tracee, stop);
}

static void follow_if_without_tables(struct run *run, const struct thread *thread,
				     struct tracee *tracee)
{
	struct program *program = program_of(run, thread->pid);
	struct chain chain = { 0 };

	tracee->memory_fd = program->memory_fd;
	MUST(program->oracle);
	oracle_walk(program->oracle, tracee, &chain, NULL);
	vec_free(&chain.addrs);
	if (chain.is_whole && run->method == METHOD_MIDDLE)
		return;
	set_timer(thread, NS_PER_DAY);
	follow(&(struct following){ .stops = &run->stops,
				    .oracle = program->oracle,
				    .stepping = &program->stepping,
				    .tracee = tracee,
				    .trigger_fd = thread->trigger_fd,
				    .random = run->random,
				    .is_at_entry = run->method == METHOD_ENTRY });
}

static void handle_stop(struct run *run, struct tracee *tracee)
{
	const bool is_exec = tracee->status >> 16 == PTRACE_EVENT_EXEC;
	const bool is_timer = tracee->status >> 8 == SIGSTOP;
	const struct thread *thread = thread_of(run, tracee->tid);

	ptrace(PTRACE_GETREGS, tracee->tid, NULL, &tracee->regs);
	if (is_exec)
		forget_program(run, tracee->tid);
	if (run->method == METHOD_TIMER && is_timer)
		examine(run, thread, tracee);
	if ((run->method == METHOD_ENTRY && is_exec) ||
	    (run->method == METHOD_MIDDLE && is_timer && ++run->timer_stops > MIDDLE_TIMER_STOPS))
		follow_if_without_tables(run, thread, tracee);
	if (is_timer)
		set_random_timer(run, thread);
}

static void handle(struct run *run, struct tracee *tracee)
{
	long signal;

	if (WIFSTOPPED(tracee->status))
		handle_stop(run, tracee);
	if (!WIFSTOPPED(tracee->status)) {
		forget_thread(run, tracee->tid);
		return;
	}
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

	MUST(argc > 7);
	run = (struct run){ .random = { 0, (unsigned short)strtoul(argv[2], NULL, 10) },
			    .stops.left = strtoul(argv[3], NULL, 10),
			    .stops.gap_ns = strtoul(argv[4], NULL, 10) * NS_PER_US,
			    .threads = HASHMAP_INIT(pid_t, struct thread),
			    .programs = HASHMAP_INIT(pid_t, struct program),
			    .stops.pages = fopen(argv[6], "we") };
	if (strcmp(argv[1], "timer") != 0)
		run.method = strcmp(argv[1], "entry") ? METHOD_MIDDLE : METHOD_ENTRY;
	/* With the same addresses in each process, gdb need read a file only once. */
	personality(ADDR_NO_RANDOMIZE);
	sigemptyset(&mask);
	MUST(run.stops.pages &&
	     !child_hold(&child,
			 &(struct child_options){ .argv = (const char *const *)argv + 7,
						  .mask = &mask,
						  .stdout_to_stderr = true },
			 NULL));
	MUST(!ptrace(PTRACE_SEIZE, child.pid, NULL, options));
	sampler_start(child.pid, strcmp(argv[5], "fp") ? UNWIND_AUTO : UNWIND_FP);
	MUST(!child_release(&child, NULL));
	while (run.stops.left) {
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

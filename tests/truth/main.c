/*
 * truth timer|entry|middle SEED STOPS GAP_US auto|fp PAGES_FILE COMMAND...
 *
 * Stops a command STOPS times, with GAP_US for each sample, and then kills it. Its output is as
 * in stops.h. `timer` stops each thread and process after random amounts of its own CPU time. The
 * others single-step one thread (follow.h): from its first instruction, or from a stop in code
 * without tables once it is under way.
 */
#include <fcntl.h>
#include <sys/personality.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "cli/child.h"
#include "truth/follow.h"
#include "truth/sampler.h"
#include "truth/stepping.h"
#include "truth/stops.h"
#include "truth/timers.h"

#define POLL_NS NS_PER_MS
#define STEPPING_NS (20 * NS_PER_MS) /* of the process's CPU time, at one stop */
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
	struct thread_timer timer;
	int trigger_fd;
};

struct run {
	unsigned short random[3];
	enum method method;
	size_t timer_stops;
	struct hashmap threads;	 /* by TID */
	struct hashmap programs; /* by PID; made at the first stop */
	struct stops stops;
};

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
	*thread = (struct thread){ .timer = { .pid = line ? (pid_t)strtol(line + 6, NULL, 10) : tid,
					      .tid = tid },
				   .trigger_fd = sampler_open_trigger(tid) };
	thread_timer_set(&thread->timer, run->random);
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
	close_fd(&thread->trigger_fd);
	hashmap_remove(&run->threads, &tid);
}

/* Watches frames return until the tables know the rest. What was watched overrules the tables. */
static void extend_by_stepping(struct program *program, struct tracee *tracee, struct stop *stop)
{
	struct chain *known = &stop->known;

	while (!known->is_whole && !known->may_not_return &&
	       stepping_leave_frame(&program->stepping, tracee)) {
		known->addrs.len = ++stop->returns;
		oracle_walk(program->oracle, tracee, known, NULL);
	}
}

static void examine(struct run *run, const struct thread *thread, struct tracee *tracee)
{
	struct program *program = program_of(run, thread->timer.pid);
	struct stop *stop;
	timer_t deadline;

	tracee->memory_fd = program->memory_fd;
	if (!program->oracle)
		return;
	stop = stops_add(&run->stops, program->oracle, tracee, thread->trigger_fd);
	if (!stop || stop->known.is_whole)
		return;
	deadline = deadline_start(&thread->timer, STEPPING_NS);
	extend_by_stepping(program, tracee, stop);
	deadline_cancel(deadline);
}

static void follow_if_without_tables(struct run *run, const struct thread *thread,
				     struct tracee *tracee)
{
	struct program *program = program_of(run, thread->timer.pid);
	struct chain chain = { 0 };

	tracee->memory_fd = program->memory_fd;
	MUST(program->oracle);
	oracle_walk(program->oracle, tracee, &chain, NULL);
	vec_free(&chain.addrs);
	if (chain.is_whole && run->method == METHOD_MIDDLE)
		return;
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
	struct thread *thread = thread_of(run, tracee->tid);

	ptrace(PTRACE_GETREGS, tracee->tid, NULL, &tracee->regs);
	if (is_exec)
		forget_program(run, tracee->tid);
	if (run->method == METHOD_TIMER && is_timer)
		examine(run, thread, tracee);
	if ((run->method == METHOD_ENTRY && is_exec) ||
	    (run->method == METHOD_MIDDLE && is_timer && ++run->timer_stops > MIDDLE_TIMER_STOPS))
		follow_if_without_tables(run, thread, tracee);
	if (is_timer)
		thread_timer_set(&thread->timer, run->random);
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

/* Waits for a thread to stop or end. Any thread that runs meanwhile is stopped before long. */
static void wait_for_any(const struct run *run, const sigset_t *child_signal, struct tracee *tracee)
{
	const struct timespec poll = timespec_of(POLL_NS);

	while (!(tracee->tid = waitpid(-1, &tracee->status, __WALL | WNOHANG))) {
		sigtimedwait(child_signal, NULL, &poll);
		hashmap_for_each(struct thread, thread, &run->threads)
			thread_timer_poll(&thread->timer);
	}
	MUST(tracee->tid > 0 && "the command lasts until the last stop");
}

int main(int argc, char **argv)
{
	/* Without the stop at its exit, a first thread that is killed would not be reported. */
	const long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD |
			     PTRACE_O_EXITKILL;
	static struct run run;
	struct child child = CHILD_INIT;
	sigset_t mask, child_signal;

	MUST(argc > 7);
	run = (struct run){ .random = { 0, (unsigned short)strtoul(argv[2], NULL, 10) },
			    .stops.left = strtoul(argv[3], NULL, 10),
			    .stops.gap_ns = strtoul(argv[4], NULL, 10) * NS_PER_US,
			    .threads = HASHMAP_INIT(pid_t, struct thread),
			    .programs = HASHMAP_INIT(pid_t, struct program),
			    .stops.distinct = HASHMAP_INIT(uint64_t, bool),
			    .stops.pages = fopen(argv[6], "we") };
	if (strcmp(argv[1], "timer") != 0)
		run.method = strcmp(argv[1], "entry") ? METHOD_MIDDLE : METHOD_ENTRY;
	/* With the same addresses in each process, gdb need read a file only once. */
	personality(ADDR_NO_RANDOMIZE);
	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_signal, &mask);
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

		wait_for_any(&run, &child_signal, &tracee);
		handle(&run, &tracee);
		stops_settle(&run.stops);
	}
	sampler_stop();
	stops_finish(&run.stops);
	return 0;
}

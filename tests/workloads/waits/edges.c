/*
 * edges MODE: waits at the edges of a thread's life, and of a scan.
 *
 *	new   40 threads each wait 5 ms for their first turn; run it real-time, on one CPU
 *	exit  a process called "leaving" waits 0.3 s inside exit
 *	scan  waits in first_wait() until its input has a byte, and then in second_wait() for ever
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "waits/timed.h"

static void *note_start(void *start_ns)
{
	*(long long *)start_ns = wall_ns();
	return NULL;
}

static void start_threads(void)
{
	long long total_ns = 0, start_ns;
	pthread_t thread;

	for (int i = 0; i < 40; i++) {
		pthread_create(&thread, NULL, note_start, &start_ns);
		total_ns -= wall_ns();
		SPIN(0.005);
		pthread_join(thread, NULL);
		total_ns += start_ns;
	}
	say_time("first_turn", total_ns);
}

static pid_t start_sleeper(void)
{
	const pid_t pid = fork();

	if (!pid)
		_exit(pause());
	return pid;
}

/* A PID namespace's first process cannot finish its exit until the others have been reaped. */
static void hold_up_exit(void)
{
	long long total_ns = 0;
	pid_t first, second;

	if (unshare(CLONE_NEWPID))
		err(1, "unshare");
	prctl(PR_SET_NAME, "leaving");
	first = start_sleeper();
	prctl(PR_SET_NAME, "edges");
	second = start_sleeper();
	kill(first, SIGKILL);
	waitid(P_PID, (id_t)second, &(siginfo_t){ 0 }, WEXITED | WNOWAIT);
	TIMED(total_ns, usleep(300000));
	waitpid(second, NULL, 0);
	waitpid(first, NULL, 0);
	say_time("exit", total_ns);
}

static NOINLINE void first_wait(void)
{
	char text[4096];

	if (read(STDIN_FILENO, text, sizeof(text)) < 0)
		err(1, "read");
}

static NOINLINE void second_wait(void)
{
	pause();
}

NOINLINE int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "new")) {
		start_threads();
	} else if (!strcmp(mode, "exit")) {
		hold_up_exit();
	} else {
		first_wait();
		second_wait();
	}
	return 0;
}

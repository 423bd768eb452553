/*
 * measure FILE COMMAND...: runs the command and writes what it cost to FILE, passing on SIGINT.
 *
 * A process's peak RSS starts at that of its parent at the fork, so the parent must be small.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile pid_t child;

static void pass_on(int number)
{
	kill(child, number);
}

static double seconds_on(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double seconds_of(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
	FILE *report = argc > 2 ? fopen(argv[1], "we") : NULL;
	double start = seconds_on(CLOCK_MONOTONIC);
	double end, own_cpu;
	struct rusage usage;
	clockid_t clock;
	siginfo_t info;
	int status;

	if (!report || (child = fork()) < 0)
		return 125;
	if (child == 0) {
		execvp(argv[2], argv + 2);
		_exit(127);
	}
	signal(SIGINT, pass_on);
	/* A zombie's clock still tells its own time, apart from its children's. */
	while (waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT) < 0 && errno == EINTR)
		;
	end = seconds_on(CLOCK_MONOTONIC);
	if (clock_getcpuclockid(child, &clock))
		return 125;
	own_cpu = seconds_on(clock);
	if (wait4(child, &status, 0, &usage) < 0)
		return 125;
	fprintf(report, "%f %f %f %f %ld\n", start, end,
		seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime), own_cpu,
		usage.ru_maxrss * 1024);
	fclose(report);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

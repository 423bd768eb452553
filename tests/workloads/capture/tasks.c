/*
 * tasks MODE: prints "ready", waits for the end of its input, and then makes tasks.
 *
 *	brief    200 programs that live 50 ms; half spin in light(), half 3 times as long in heavy()
 *	many     20,000 processes that end at once, and then hot()
 *	child    a process in heavy(), and then hot()
 *	threads  three threads in turn, each in light() as "early-N", then in heavy() as "late-N"
 *	names    hot() under each further argument as its name
 *	deep     for ever: hot() below a frame of 20 KB
 *	pair     for ever: a thread in light(), and the main one in heavy()
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static NOINLINE void light(double seconds)
{
	SPIN(seconds);
}

static NOINLINE void heavy(double seconds)
{
	SPIN(seconds);
}

static NOINLINE void hot(double seconds)
{
	SPIN(seconds);
}

static void wait_for_all(void)
{
	while (wait(NULL) > 0)
		continue;
}

static void brief(char **argv)
{
	for (int i = 0; i < 200; i++) {
		if (!fork())
			_exit(execl(argv[0], argv[0], i % 2 ? "-heavy" : "-light", NULL));
		if (i >= 8)
			wait(NULL);
	}
	wait_for_all();
}

static void many(void)
{
	for (volatile int i = 0; i < 20000; i++) {
		if (!vfork()) /* NOLINT: a fork would take ten times as long */
			_exit(0);
		wait(NULL);
	}
	if (!fork()) {
		hot(0.2);
		_exit(0);
	}
	wait_for_all();
}

static void child(void)
{
	if (!fork()) {
		heavy(0.1);
		_exit(0);
	}
	wait_for_all();
	hot(0.1);
}

static NOINLINE void deep(void)
{
	char frame[20000] = { 0 };

	__asm__ volatile("" : : "r"(frame) : "memory");
	hot(600);
}

static void *renaming_thread(void *number)
{
	char name[16];

	snprintf(name, sizeof(name), "early-%d", *(int *)number);
	prctl(PR_SET_NAME, name);
	light(0.04);
	snprintf(name, sizeof(name), "late-%d", *(int *)number);
	prctl(PR_SET_NAME, name);
	heavy(0.04);
	return NULL;
}

static void *light_thread(void *unused)
{
	light(600);
	return unused;
}

static void live_briefly(const char *how)
{
	if (!strcmp(how, "-heavy"))
		heavy(0.006);
	else
		light(0.002);
	usleep(45000);
}

NOINLINE int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;

	if (mode[0] == '-') {
		live_briefly(mode);
		return 0;
	}
	if (!strcmp(mode, "pair"))
		pthread_create(&thread, NULL, light_thread, NULL);
	say_ready();
	while (getchar() != EOF)
		continue;
	if (!strcmp(mode, "brief"))
		brief(argv);
	if (!strcmp(mode, "many"))
		many();
	if (!strcmp(mode, "deep"))
		deep();
	if (!strcmp(mode, "child"))
		child();
	if (!strcmp(mode, "pair"))
		heavy(600);
	for (int i = 0; i < 3 && !strcmp(mode, "threads"); i++) {
		pthread_create(&thread, NULL, renaming_thread, &i);
		pthread_join(thread, NULL);
	}
	for (int i = 2; i < argc; i++) {
		prctl(PR_SET_NAME, argv[i]);
		hot(0.03);
	}
	return 0;
}

/* relay: one thread runs at a time, and starts the next. Many others sleep, and slow a set-up. */
#include <pthread.h>
#include <unistd.h>

#include "spin.h"

#define SLEEPERS 300

static void start(void *(*run)(void *))
{
	pthread_t thread;

	if (!pthread_create(&thread, NULL, run, NULL))
		pthread_detach(thread);
}

static void *sleep_for_ever(void *unused)
{
	pause();
	return unused;
}

static void *run_a_leg(void *unused)
{
	SPIN(0.01);
	start(run_a_leg);
	return unused;
}

int main(void)
{
	for (int i = 0; i < SLEEPERS; i++)
		start(sleep_for_ever);
	start(run_a_leg);
	say_ready();
	pause();
	return 0;
}

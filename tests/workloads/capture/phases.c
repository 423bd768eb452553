/* Runs early(), sleeps, and runs late(). It prints the time since 1970 before and after each. */
#include <unistd.h>

#include "spin.h"

static void tell_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	fprintf(stderr, "at %ld.%06ld\n", (long)now.tv_sec, now.tv_nsec / 1000);
}

NOINLINE static void early(void)
{
	SPIN(0.2);
}

NOINLINE static void nap(void)
{
	usleep(300000);
}

NOINLINE static void late(void)
{
	SPIN(0.2);
}

int main(void)
{
	tell_time();
	early();
	tell_time();
	nap();
	tell_time();
	late();
	tell_time();
	return 0;
}

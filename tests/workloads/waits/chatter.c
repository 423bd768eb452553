/*
 * chatter SECONDS: switches as fast as two threads can, with a rare sleep between. Its two kinds of
 * request wait at the same address and stack depth, one long and one briefly. So does the sleep,
 * but in another system call.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "waits/timed.h"

#define SLOW_NS 30000

enum request {
	QUICK,
	SLOW,
	NAP
};

static int requests[2], replies[2];

static void *serve(void *unused)
{
	char slow;

	pthread_setname_np(pthread_self(), "server");
	while (read(requests[0], &slow, 1) == 1) {
		for (const long long end = wall_ns() + SLOW_NS; slow && wall_ns() < end;)
			;
		if (write(replies[1], &slow, 1) != 1)
			break;
	}
	return unused;
}

NOINLINE static void ask(char request)
{
	static const struct timespec nap_time = { .tv_nsec = 5000000 };

	if (request == NAP)
		syscall(SYS_nanosleep, &nap_time, NULL);
	else if (write(requests[1], &request, 1) != 1 ||
		 syscall(SYS_read, replies[0], &request, 1) != 1)
		exit(1);
}

NOINLINE static void ask_slow(void)
{
	ask(SLOW);
}

NOINLINE static void ask_quick(void)
{
	ask(QUICK);
}

NOINLINE static void nap(void)
{
	ask(NAP);
}

int main(int argc, char **argv)
{
	const long long end = wall_ns() + (long long)(1e9 * (argc > 1 ? atof(argv[1]) : 1));
	long long slow = 0, quick = 0, napping = 0, count = 0;
	pthread_t server;

	if (pipe(requests) || pipe(replies) || pthread_create(&server, NULL, serve, NULL))
		return 1;
	while (wall_ns() < end) {
		for (int i = 0; i < 500; i++, count += 4) {
			TIMED(slow, ask_slow());
			for (int j = 0; j < 3; j++)
				TIMED(quick, ask_quick());
		}
		TIMED(napping, nap());
	}
	say_time("ask_slow", slow);
	say_time("ask_quick", quick);
	say_time("nap", napping);
	fprintf(stderr, "requests %lld\n", count);
	return 0;
}

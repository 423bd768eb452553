/*
 * relay SECONDS MICROSECONDS DEPTH: a thread waits at one place for another's answers, over a
 * loopback socket if TCP is set, and else a pipe. They take turns: one after three times
 * MICROSECONDS from a stack that is DEPTH frames deeper, and one after MICROSECONDS. If STALL is
 * set, the first kind is instead one answer in that many, and takes 5 ms. It tells each kind's
 * time.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "waits/timed.h"

static int requests[2], replies[2];
static int slow_one_in = 2;
static long long unit_ns, slow_delay_ns, slow_ns, quick_ns;

static inline __attribute__((always_inline)) void answer(long long delay_ns, long long *total_ns)
{
	const long long start_ns = wall_ns();
	long long now_ns = start_ns;

	while (now_ns < start_ns + delay_ns)
		now_ns = wall_ns();
	*total_ns += now_ns - start_ns;
	if (write(replies[1], "", 1) != 1)
		exit(1);
}

NOINLINE static int answer_slow(int depth)
{
	volatile int result = 0; /* so that the recursion stays one */

	if (depth)
		result = answer_slow(depth - 1);
	else
		answer(slow_delay_ns, &slow_ns);
	return result;
}

NOINLINE static void answer_quick(void)
{
	answer(unit_ns, &quick_ns);
}

static void *serve(void *depth)
{
	char byte;

	for (int turn = 0; read(requests[0], &byte, 1) == 1; turn++) {
		if (turn % slow_one_in == 1)
			answer_slow(atoi(depth));
		else
			answer_quick();
	}
	return NULL;
}

NOINLINE static void ask(void)
{
	char byte;

	if (write(requests[1], "", 1) != 1 || read(replies[0], &byte, 1) != 1)
		exit(1);
}

static int loopback_pair(int ends[2])
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	ends[0] = socket(AF_INET, SOCK_STREAM, 0);
	if (listener < 0 || ends[0] < 0 || bind(listener, (struct sockaddr *)&address, size) ||
	    listen(listener, 1) || getsockname(listener, (struct sockaddr *)&address, &size) ||
	    connect(ends[0], (struct sockaddr *)&address, size))
		return -1;
	ends[1] = accept(listener, NULL, NULL);
	return ends[1] < 0;
}

int main(int argc, char **argv)
{
	const char *stall = getenv("STALL");
	pthread_t server;

	if (argc < 4)
		return 1;
	unit_ns = (long long)(1000 * atof(argv[2]));
	slow_delay_ns = stall ? 5000000 : 3 * unit_ns;
	slow_one_in = stall ? atoi(stall) : 2;
	if (pipe(requests) || (getenv("TCP") ? loopback_pair(replies) : pipe(replies)) ||
	    pthread_create(&server, NULL, serve, argv[3]))
		return 1;
	for (const long long end = wall_ns() + (long long)(1e9 * atof(argv[1])); wall_ns() < end;)
		ask();
	close(requests[1]);
	pthread_join(server, NULL);
	say_time("answer_slow", slow_ns);
	say_time("answer_quick", quick_ns);
	return 0;
}

/* Three threads: one works while it holds a lock, one waits for that, and one waits for a pipe. */
#include <pthread.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t row = PTHREAD_MUTEX_INITIALIZER;
static int requests[2];

NOINLINE static void sleep_on_lock(void)
{
	pthread_mutex_lock(&row);
}

NOINLINE static void RowLockAcquire(void)
{
	sleep_on_lock();
}

NOINLINE static void update_row(void)
{
	RowLockAcquire();
}

NOINLINE static void *client(void *unused)
{
	update_row();
	return unused;
}

NOINLINE static ssize_t next_request(void)
{
	char byte;

	return read(requests[0], &byte, 1);
}

NOINLINE static void *listener(void *unused)
{
	next_request();
	return unused;
}

int main(void)
{
	pthread_t threads[2];

	pthread_mutex_lock(&row);
	if (pipe(requests) || pthread_create(&threads[0], NULL, client, NULL) ||
	    pthread_create(&threads[1], NULL, listener, NULL))
		return 1;
	pthread_setname_np(pthread_self(), "worker");
	SPIN(0.3);
	pthread_mutex_unlock(&row);
	close(requests[1]);
	return pthread_join(threads[0], NULL) || pthread_join(threads[1], NULL);
}

/* Two threads take two locks in opposite orders, one from the bottom of a very large stack. */
#include <pthread.h>

#include "spin.h"

static pthread_mutex_t a = PTHREAD_MUTEX_INITIALIZER, b = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

NOINLINE static void take_a_then_b(void)
{
	pthread_mutex_lock(&a);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(&b);
}

NOINLINE static void take_b_then_a(void)
{
	pthread_mutex_lock(&b);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(&a);
}

NOINLINE static void *first(void *unused)
{
	pthread_setname_np(pthread_self(), "first");
	take_a_then_b();
	return unused;
}

NOINLINE static void *second(void *unused)
{
	volatile char large[200000];

	large[0] = 0;
	pthread_setname_np(pthread_self(), "second");
	take_b_then_a();
	return large[0] ? NULL : unused;
}

int main(void)
{
	pthread_t threads[2];

	pthread_barrier_init(&both_hold_one, NULL, 2);
	pthread_create(&threads[0], NULL, first, NULL);
	pthread_create(&threads[1], NULL, second, NULL);
	say_ready();
	return pthread_join(threads[0], NULL);
}

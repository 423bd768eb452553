/* holders ROUNDS: two functions hold one lock for 30 and 10 ms, while another thread wants it. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_held, was_taken;

static inline __attribute__((always_inline)) void hold(useconds_t time_us)
{
	pthread_mutex_lock(&mutex);
	sem_post(&is_held);
	usleep(time_us);
	pthread_mutex_unlock(&mutex);
	sem_wait(&was_taken);
}

NOINLINE static void hold_long(void)
{
	hold(30000);
}

NOINLINE static void hold_briefly(void)
{
	hold(10000);
}

NOINLINE static void contend(void)
{
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
}

static void *contender(void *unused)
{
	pthread_setname_np(pthread_self(), "contender");
	while (!sem_wait(&is_held)) {
		contend();
		sem_post(&was_taken);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 2 || sem_init(&is_held, 0, 0) || sem_init(&was_taken, 0, 0) ||
	    pthread_create(&thread, NULL, contender, NULL))
		return 1;
	for (int round = atoi(argv[1]); round > 0; round--) {
		hold_long();
		hold_briefly();
	}
	return 0;
}

/* split SECONDS: computes, waits for a lock that another thread holds, and sleeps, in turn. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "waits/timed.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t wanted, held;

static void *hold_lock(void *unused)
{
	pthread_setname_np(pthread_self(), "holder");
	while (!sem_wait(&wanted)) {
		pthread_mutex_lock(&lock);
		sem_post(&held);
		usleep(6000);
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

NOINLINE static void compute(void)
{
	SPIN(0.010);
}

NOINLINE static void contend(void)
{
	sem_post(&wanted);
	sem_wait(&held);
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
}

NOINLINE static void rest(void)
{
	usleep(4000);
}

int main(int argc, char **argv)
{
	const long long end = wall_ns() + (long long)(1e9 * (argc > 1 ? atof(argv[1]) : 1));
	long long computing = 0, contending = 0, resting = 0;
	pthread_t holder;

	sem_init(&wanted, 0, 0);
	sem_init(&held, 0, 0);
	pthread_create(&holder, NULL, hold_lock, NULL);
	while (wall_ns() < end) {
		TIMED(computing, compute());
		TIMED(contending, contend());
		TIMED(resting, rest());
	}
	say_time("compute", computing);
	say_time("contend", contending);
	say_time("rest", resting);
	return 0;
}

/* Its first thread ends. The other holds blocks until it has read a line, and then frees them. */
#include <pthread.h>

#include "sites.h"

static void *blocks[5];

static void *free_later(void *unused)
{
	sites_wait();
	for (size_t i = 0; i < 5; i++)
		free(blocks[i]);
	return unused;
}

int main(void)
{
	pthread_t thread;

	sites_begin(true);
	for (size_t i = 0; i < 5; i++)
		blocks[i] = malloc(1000);
	pthread_create(&thread, NULL, free_later, NULL);
	pthread_exit(NULL);
}

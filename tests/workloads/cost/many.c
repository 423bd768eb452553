/*
 * many KIND COUNT: makes that many threads, processes, residents or mappings, and works in each.
 * A resident is a new program that lives until the end.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

/* For long enough to be sampled at 10 kHz. */
NOINLINE static void *work(void *unused)
{
	for (const double end = thread_cpu_seconds() + 100e-6; thread_cpu_seconds() < end;)
		for (int turn = 0; turn < 10000; turn++)
			__asm__ volatile("");
	return unused;
}

static int add_thread(long number)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, work, &number) || pthread_join(thread, NULL);
}

static int add_process(long number)
{
	pid_t child = fork();

	if (!child)
		_exit(!work(&number));
	return child < 0 || waitpid(child, NULL, 0) < 0;
}

/* The last one ends them all, and waits: thousands of orphans could use up the host's PIDs. */
static int add_resident(long number)
{
	static int alive[2];
	int ready[2];
	char ignored;

	if ((!alive[1] && pipe(alive)) || pipe(ready))
		return 1;
	if (!fork()) {
		dup2(alive[0], STDIN_FILENO);
		dup2(ready[1], STDOUT_FILENO);
		close(alive[1]);
		execl("/proc/self/exe", "many", "reside", NULL);
		_exit(1);
	}
	close(ready[1]);
	if (read(ready[0], &ignored, 1) != 1 || close(ready[0]))
		return 1;
	if (number == 1)
		for (close(alive[1]); wait(NULL) > 0;)
			;
	return 0;
}

static int reside(void)
{
	char ignored;

	work(NULL);
	return write(STDOUT_FILENO, "", 1) != 1 || read(STDIN_FILENO, &ignored, 1);
}

static int add_mapping(long number)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

	close(fd);
	return !work(&number) || code == MAP_FAILED;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*add)(long number);
	} kinds[] = { { "threads", add_thread },
		      { "processes", add_process },
		      { "residents", add_resident },
		      { "mappings", add_mapping } };

	if (argc == 2 && !strcmp(argv[1], "reside"))
		return reside();
	for (size_t i = 0; argc == 3 && i < sizeof(kinds) / sizeof(kinds[0]); i++) {
		if (strcmp(argv[1], kinds[i].name) != 0)
			continue;
		for (long number = atol(argv[2]); number > 0; number--)
			if (kinds[i].add(number))
				return 1;
		return 0;
	}
	return 2;
}

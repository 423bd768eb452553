/*
 * server [churn]: an idle parent whose work is done by a child and a grandchild that already run.
 * With "churn", the child forks brief grandchildren without pause, and they do the work.
 */
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static NOINLINE void in_child(void)
{
	SPIN(600);
}

static NOINLINE void in_grandchild(double seconds)
{
	SPIN(seconds);
	_exit(0);
}

NOINLINE int main(int argc, char **argv)
{
	(void)argv;
	if (fork())
		return wait(NULL) < 0;
	if (!fork())
		in_grandchild(argc > 1 ? 0 : 600);
	printf("ready %d\n", getpid());
	fflush(stdout);
	while (argc > 1 && wait(NULL) > 0) {
		if (!fork())
			in_grandchild(0.01);
	}
	in_child();
	return 0;
}

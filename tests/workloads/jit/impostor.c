/* Catches SIGQUIT, has room for generated code and can be given the name libjvm.so, but is no JVM.
 */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static void on_quit(int number)
{
	_exit(number);
}

int main(void)
{
	signal(SIGQUIT, on_quit);
	printf("ready %p\n", mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	fflush(stdout);
	return getchar() != EOF;
}

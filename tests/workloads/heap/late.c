/* late LIBRARY: allocates in a child, and from a library that it loads, each after a line. */
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sites.h"

static void *(*allocate)(size_t bytes);

SITE(in_child, 5, 1000, 1000, block = malloc(1000))
SITE(in_library, 5, 3000, 3000, block = allocate(3000))

int main(int argc, char **argv)
{
	sites_begin(true);
	if (argc < 2)
		return 1;
	if (!fork()) {
		sites_wait();
		in_child();
		return 0;
	}
	wait(NULL);
	*(void **)&allocate = dlsym(dlopen(argv[1], RTLD_NOW), "mi_malloc");
	sites_wait();
	in_library();
	return 0;
}

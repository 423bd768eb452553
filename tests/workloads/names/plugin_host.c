/* plugin_host SECONDS LIBRARY...: loads each in turn, prints where work() is, runs it, unloads it.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "spin.h"

static NOINLINE void run_plugin(const char *path, double seconds)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*work)(double) = library ? dlsym(library, "work") : NULL;

	if (!work)
		abort();
	fprintf(stderr, "work is at %p\n", work);
	work(seconds);
	dlclose(library);
}

/* The stack tells which library was loaded at the time. */
static NOINLINE void first(const char *path, double seconds)
{
	run_plugin(path, seconds);
}

static NOINLINE void later(const char *path, double seconds)
{
	run_plugin(path, seconds);
}

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++)
		(i == 2 ? first : later)(argv[i], strtod(argv[1], NULL));
	return 0;
}

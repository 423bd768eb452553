/*
 * shrinker LIBRARY: spins in the library's first() until SIGUSR1. Then it cuts the file off after
 * its code, and spins in second(). With -DLIBRARY, this is that library.
 */
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

#include "spin.h"

#ifdef LIBRARY

/* Neither touches the library's data, which the cut takes away. */
NOINLINE void first(volatile sig_atomic_t *is_done)
{
	while (!*is_done)
		;
}

NOINLINE void second(void)
{
	__asm__ volatile(".fill 8192, 1, 0x90"); /* so that first()'s rules do not serve here */
	for (;;)
		__asm__ volatile("");
}

#else

static volatile sig_atomic_t was_signalled;

static void on_signal(int number)
{
	was_signalled = number;
}

int main(int argc, char **argv)
{
	void *library = dlopen(argv[argc - 1], RTLD_NOW);
	void (*first)(volatile sig_atomic_t *) = dlsym(library, "first");
	void (*second)(void) = dlsym(library, "second");
	Dl_info info;

	signal(SIGUSR1, on_signal);
	dladdr(second, &info);
	say_ready();
	first(&was_signalled);
	if (truncate(info.dli_fname, (char *)second - (char *)info.dli_fbase + 8192 + 16))
		return 1;
	second();
}

#endif

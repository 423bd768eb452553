/*
 * tail [LIBRARY]: main() calls doze() five times, which ends by jumping to the C library's usleep()
 * for 20 ms. With a library, it first loads that and waits a moment.
 */
#include <dlfcn.h>
#include <unistd.h>

__attribute__((noinline)) static int doze(void)
{
	return usleep(20000);
}

int main(int argc, char **argv)
{
	int failed = argc > 1 && (!dlopen(argv[1], RTLD_NOW) || usleep(500000));

	for (int i = 0; i < 5; i++)
		failed |= doze();
	return failed;
}

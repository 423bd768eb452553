/*
 * memfd NAME...: a small runtime. As .NET does, it keeps its code in a memfd. For each line of
 * input it gives the same address the next name in its perf map, and spins there for a while.
 */
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

/* A loop that counts its argument down. */
#ifdef __x86_64__
static const uint8_t code[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#else
static const uint32_t code[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#endif

int main(int argc, char **argv)
{
	int fd = memfd_create("doublemapper", 0);
	void (*loop)(long);
	char text[64];
	FILE *map;

	snprintf(text, sizeof(text), "/tmp/perf-%d.map", getpid());
	map = fopen(text, "w");
	if (!map || write(fd, code, sizeof(code)) < 0)
		return 1;
	loop = mmap(NULL, sizeof(code), PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
	printf("ready %p\n", (void *)loop);
	fflush(stdout);
	for (int i = 1; fgets(text, sizeof(text), stdin) && i < argc; i++) {
		double end = thread_cpu_seconds() + 0.15;

		fprintf(map, "%p 0x%zx %s\n", (void *)loop, sizeof(code), argv[i]);
		fflush(map);
		while (thread_cpu_seconds() < end)
			loop(1000000);
		say_ready();
	}
	return fclose(map);
}

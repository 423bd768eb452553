/*
 * mapper [FILE [COUNT]]: spins in generated code, whose address it prints. First it maps the start
 * of FILE as code, COUNT times, as a runtime does to announce its jitdump file.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

/* A jump to itself. */
#ifdef __x86_64__
static const uint8_t code[] = { 0xeb, 0xfe };
#else
static const uint32_t code[] = { 0x14000000 };
#endif

int main(int argc, char **argv)
{
	void (*loop)(void) = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = argc > 1 ? open(argv[1], O_RDONLY) : -1;

	for (long left = argc > 2 ? strtol(argv[2], NULL, 10) : argc - 1; left > 0; left--)
		if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
			return 1;
	memcpy(loop, code, sizeof(code));
	__builtin___clear_cache((char *)loop, (char *)loop + sizeof(code));
	printf("%p\n", (void *)loop);
	fflush(stdout);
	loop();
}

/*
 * generated [STEP...]: spins for a moment in code that it generates, after these steps:
 *   map      writes a perf map that names the code "generated"
 *   stale    leaves an empty perf map with a date from before the process
 *   jitdump  maps a jitdump file that has no record yet
 */
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "spin.h"

/* A loop that counts its argument down. */
#ifdef __x86_64__
static const uint8_t code[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#define MACHINE EM_X86_64
#else
static const uint32_t code[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#define MACHINE EM_AARCH64
#endif

static int open_map(void)
{
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	return open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
}

static int map_jitdump(void)
{
	const uint32_t header[10] = {
		0x4a695444, 1, sizeof(header), MACHINE, 0, (uint32_t)getpid()
	};
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	fd = open(path, O_RDWR | O_CREAT, 0644);
	return write(fd, header, sizeof(header)) < 0 ||
	       mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED;
}

NOINLINE int main(int argc, char **argv)
{
	void *loop = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int failed = 0;

	memcpy(loop, code, sizeof(code));
	__builtin___clear_cache(loop, (char *)loop + sizeof(code));
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "map"))
			failed |= dprintf(open_map(), "%p %zx generated\n", loop, sizeof(code)) < 0;
		else if (!strcmp(argv[i], "stale"))
			failed |= futimens(open_map(), (struct timespec[2]){ { 1, 0 }, { 1, 0 } });
		else
			failed |= map_jitdump();
	}
	while (thread_cpu_seconds() < 0.1)
		((void (*)(long))loop)(1000000);
	return failed;
}

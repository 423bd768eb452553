/* reuse SECONDS: runs generated code as "first", then as "second" at that address, with a jitdump.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#if defined(__x86_64__)
/* push %rbp; mov %rsp,%rbp; 1: dec %edi; jnz 1b; pop %rbp; ret */
static const uint8_t count_down[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xcf, 0x75, 0xfc, 0x5d, 0xc3 };
#else
/* 1: subs w0, w0, #1; b.ne 1b; ret */
static const uint32_t count_down[] = { 0x71000400, 0x54ffffe1, 0xd65f03c0 };
#endif

struct header {
	uint32_t magic, version, size, machine, unused, pid;
	uint64_t time_ns, flags;
};

struct load {
	uint32_t kind, size;
	uint64_t time_ns;
	uint32_t pid, tid;
	uint64_t vma, addr, code_bytes, index;
	char name_and_code[32];
};

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static struct load describe(void *code, const char *name, uint64_t time_ns)
{
	struct load load = { .size = sizeof(load),
			     .time_ns = time_ns,
			     .vma = (uintptr_t)code,
			     .addr = (uintptr_t)code,
			     .code_bytes = sizeof(count_down) };

	snprintf(load.name_and_code, sizeof(load.name_and_code), "%s", name);
	return load;
}

int main(int argc, char **argv)
{
	const struct header header = { 0x4a695444, 1, sizeof(header), .pid = (uint32_t)getpid() };
	const int all = PROT_READ | PROT_WRITE | PROT_EXEC;
	char *code = mmap(NULL, 4096, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[32];
	struct load loads[2];
	uint64_t phase_ns;
	int fd;

	snprintf(path, sizeof(path), "jit-%u.dump", header.pid);
	fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
	if (argc != 2 || write(fd, &header, sizeof(header)) < 0 ||
	    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		return 1;
	memcpy(code, count_down, sizeof(count_down));
	__builtin___clear_cache(code, code + sizeof(count_down));
	/* Both are written at once, so that only their times tell the two apart. */
	phase_ns = (uint64_t)(strtod(argv[1], NULL) * 1e9);
	loads[0] = describe(code, "first", now_ns());
	loads[1] = describe(code, "second", loads[0].time_ns + phase_ns);
	if (write(fd, loads, sizeof(loads)) < 0)
		return 1;
	while (now_ns() < loads[1].time_ns + phase_ns)
		((void (*)(int))code)(1000000);
	return 0;
}

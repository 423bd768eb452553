/*
 * Puts uretprobes on functions of its own, for itself alone, and calls them: probed SECONDS.
 * Without SECONDS it sleeps in one.
 */
#include <link.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../spin.h"

static double seconds;

static NOINLINE void hot(void)
{
	const double end = thread_cpu_seconds() + seconds;

	do
		for (int turn = 0; turn < 200000; turn++)
			__asm__ volatile("");
	while (thread_cpu_seconds() < end);
}

static NOINLINE void probed(int depth)
{
	if (depth)
		probed(depth - 1);
	else
		hot();
	__asm__ volatile("");
}

static NOINLINE void use(volatile char *bytes)
{
	bytes[0] = 1;
}

static NOINLINE void in_small(void)
{
	probed(2);
	__asm__ volatile("");
}

/* No copy reaches the root, so BPF must walk through the probes. */
static NOINLINE void in_huge(void)
{
	char frame[1 << 20];

	use(frame);
	probed(2);
	use(frame);
}

static NOINLINE void brief(int naps)
{
	if (naps)
		sleep(naps);
	__asm__ volatile("");
}

/* Nearly all of its time is spent in the kernel's handling of the probe. */
static NOINLINE void in_often(void)
{
	const double end = thread_cpu_seconds() + seconds;

	do
		for (int turn = 0; turn < 200; turn++)
			brief(0);
	while (thread_cpu_seconds() < end);
}

static int to_file_offset(struct dl_phdr_info *program, size_t size, void *address)
{
	unsigned long *offset = address;

	*offset -= program->dlpi_addr;
	for (const ElfW(Phdr) *at = program->dlpi_phdr;
	     at < program->dlpi_phdr + program->dlpi_phnum; at++) {
		if (at->p_type == PT_LOAD && *offset - at->p_vaddr < at->p_filesz) {
			*offset -= at->p_vaddr - at->p_offset;
			break;
		}
	}
	return size != 0;
}

static void probe_return_of(const char *path, void *function)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.config = 1, /* at the return */
					.config1 = (unsigned long)path };
	FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
	unsigned long offset = (unsigned long)function;
	char text[16];

	dl_iterate_phdr(to_file_offset, &offset);
	attr.config2 = offset;
	attr.type = type && fgets(text, sizeof(text), type) ? atoi(text) : -1;
	if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0) {
		perror("uretprobe");
		exit(1);
	}
	fclose(type);
}

int main(int argc, char **argv)
{
	seconds = argc > 1 ? atof(argv[1]) : 0;
	probe_return_of(argv[0], probed);
	probe_return_of(argv[0], brief);
	if (!seconds)
		brief(600);
	in_small();
	in_often();
	in_huge();
	return 0;
}

/* programs SECONDS NAME...: for each name, loads a BPF program, has it run, and unloads it. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

#define LENGTH 1000

static int load(const char *name)
{
	static struct bpf_insn code[LENGTH] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 } };
	union bpf_attr attr = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				.insn_cnt = LENGTH,
				.insns = (uintptr_t)code,
				.license = (uintptr_t) "GPL" };

	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_DIV | BPF_K, .imm = 3 };
	code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
	snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static int run(int fd, double seconds)
{
	static char packet[64];

	for (double end = thread_cpu_seconds() + seconds; thread_cpu_seconds() < end;) {
		union bpf_attr attr = { .test = { .prog_fd = (uint32_t)fd,
						  .data_in = (uintptr_t)packet,
						  .data_size_in = sizeof(packet),
						  .repeat = 1000 } };

		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)))
			return 1;
	}
	return 0;
}

/* Two callers, so that a stack tells which program it should have. */
static NOINLINE int first_turn(int fd, double seconds)
{
	return run(fd, seconds);
}

static NOINLINE int later_turn(int fd, double seconds)
{
	return run(fd, seconds);
}

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++) {
		int fd = load(argv[i]);

		say_ready();
		if (fd < 0 || (i == 2 ? first_turn : later_turn)(fd, strtod(argv[1], NULL)))
			return 1;
		close(fd);
		usleep(200000); /* until its memory is free for the next */
	}
	return 0;
}

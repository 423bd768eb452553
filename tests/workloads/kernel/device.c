/*
 * device [SECONDS]: runs on stacks that lie in a device's mapping, and on twins in plain memory.
 *
 * For KIND in `device` and `memory`:
 *   KIND_stack_outer > KIND_stack_leaf     both on a stack of that kind
 *   KIND_frame_outer > KIND_frame_leaf     the leaf's frame pointer leads to a stack of that kind
 * With no SECONDS, two processes print their PIDs and sleep in KIND_sleep_outer > KIND_sleep_leaf.
 *
 * The device is /dev/mem, at RAM below 1 MiB that x86 kernels leave unused. Build it with frame
 * pointers.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

#define UNUSED_RAM 0x20000
#define STACK_BYTES (128 << 10)

static double seconds;
static char *spare_stack;

/* Calls `function` with the stack pointer at `top`. Only the frame pointer leads back. */
void call_on_stack(void (*function)(void), char *top);
__asm__(".text\n.type call_on_stack, @function\ncall_on_stack:\n.cfi_startproc\n"
	"push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset rbp, -16\n"
	"mov %rsp, %rbp\n.cfi_def_cfa_register rbp\n"
	"mov %rsi, %rsp\ncall *%rdi\nleave\n.cfi_def_cfa rsp, 8\nret\n"
	".cfi_endproc\n.size call_on_stack, . - call_on_stack\n");

#define CALLER(name, call)                                                                         \
	static NOINLINE void name(void)                                                            \
	{                                                                                          \
		call;                                                                              \
		__asm__ volatile("");                                                              \
	}

#define SCENES(kind)                                                                               \
	CALLER(kind##_stack_leaf, SPIN(seconds))                                                   \
	CALLER(kind##_stack_outer, kind##_stack_leaf())                                            \
	CALLER(kind##_frame_leaf, SPIN(seconds))                                                   \
	CALLER(kind##_frame_outer, call_on_stack(kind##_frame_leaf, spare_stack + STACK_BYTES))    \
	CALLER(kind##_sleep_leaf, syscall(SYS_pause))                                              \
	CALLER(kind##_sleep_outer, kind##_sleep_leaf())

SCENES(device)
SCENES(memory)

static char *map_stack(int flags, int fd, off_t offset)
{
	char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, flags, fd, offset);

	if (stack == MAP_FAILED)
		err(1, "mmap");
	return stack;
}

int main(int argc, char **argv)
{
	char *device = map_stack(MAP_SHARED, open("/dev/mem", O_RDWR), UNUSED_RAM);
	char *memory = map_stack(MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	spare_stack = map_stack(MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc < 2) {
		const pid_t child = fork();

		printf("%d\n", getpid());
		fflush(stdout);
		call_on_stack(child ? memory_sleep_outer : device_sleep_outer,
			      (child ? memory : device) + STACK_BYTES);
		return 0;
	}
	seconds = strtod(argv[1], NULL);
	/* Twice, since the walk in BPF takes a while to learn a program. */
	for (int round = 0; round < 2; round++) {
		call_on_stack(memory_frame_outer, memory + STACK_BYTES);
		call_on_stack(device_frame_outer, device + STACK_BYTES);
		call_on_stack(memory_stack_outer, memory + STACK_BYTES);
		call_on_stack(device_stack_outer, device + STACK_BYTES);
	}
	return 0;
}

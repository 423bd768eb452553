/*
 * toy_vm SECONDS DEPTH [sleep]: the virtual machine of tests/toy. It spins or sleeps under
 * red "outer", blue "middle", DEPTH compiled frames of "method", and red "inner".
 */
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))

struct frame {
	const struct frame *previous;
	char name[16];
};

const struct frame *volatile toy_red_top, *volatile toy_blue_top;
volatile bool toy_is_ready;

static const union {
	char text[8];
	long word;
} method = { "method" };
static double seconds;
static bool sleeps;

void toy_run_red(struct frame frame, void (*next)(long), long argument);
void toy_run_blue(struct frame frame, void (*next)(long), long argument);
void toy_start(double run_seconds, long depth, bool sleep);

/* Calls next(argument), in a frame that holds `name` and has no unwind table. */
void toy_compiled(long name, void (*next)(long), long argument);
__asm__(".text\n.globl toy_compiled\n.type toy_compiled, %function\ntoy_compiled:\n"
#ifdef __x86_64__
	"push %rdi\n mov %rdx, %rdi\n call *%rsi\n pop %rax\n ret\n"
#else
	"stp x0, x30, [sp, #-16]!\n mov x0, x2\n blr x1\n ldp x0, x30, [sp], #16\n ret\n"
#endif
	".size toy_compiled, . - toy_compiled\n");

KEEP void toy_run_red(struct frame frame, void (*next)(long), long argument)
{
	frame.previous = toy_red_top;
	toy_red_top = &frame;
	next(argument);
	toy_red_top = frame.previous;
}

KEEP void toy_run_blue(struct frame frame, void (*next)(long), long argument)
{
	frame.previous = toy_blue_top;
	toy_blue_top = &frame;
	next(argument);
	toy_blue_top = frame.previous;
}

static KEEP void work(long unused)
{
	const clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC);

	for (int i = 0; sleeps && i < seconds * 200; i++)
		usleep(5000);
	while (!sleeps && clock() < end) {
		for (volatile long i = unused; i < 1000000; i++) {
		}
	}
}

/* Ten levels are more than a copy of the stack holds. */
static KEEP void descend(long depth)
{
	volatile char padding[4096];

	padding[0] = 0;
	if (depth)
		toy_compiled(method.word, descend, depth - 1);
	else
		toy_run_red((struct frame){ .name = "inner" }, work, 0);
	padding[1] = padding[0];
}

static KEEP void enter_blue(long depth)
{
	toy_run_blue((struct frame){ .name = "middle" }, descend, depth);
	__asm__ volatile("");
}

KEEP void toy_start(double run_seconds, long depth, bool sleep)
{
	seconds = run_seconds;
	sleeps = sleep;
	toy_is_ready = true;
	toy_run_red((struct frame){ .name = "outer" }, enter_blue, depth);
	__asm__ volatile("");
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	toy_start(strtod(argv[1], NULL), strtol(argv[2], NULL, 10), argc > 3);
	return 0;
}

/*
 * untabled SECONDS file|generated NAME...: spends that much CPU time in each of the functions of
 * untabled.S, or in one of these:
 *
 *   deep       `framed` and `frameless` in turn, 200 times, in a stack of over 1 MB
 *   zero, planted, called   a fiber whose first function has such a return address
 *   threads    starting threads
 */
#include <alloca.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../spin.h"

#define TURNS 20000
#define FIBER_STACK_WORDS 4096
#define FUNCTIONS(X)                                                                               \
	X(frameless)                                                                               \
	X(framed)                                                                                  \
	X(sp_in_slot) X(sp_in_register) X(interpreter) X(opaque) X(calls_entered) X(entered)
#define DECLARE(name) extern char name[], name##_end[];
#define ROW(name) { #name, name, name##_end },

FUNCTIONS(DECLARE)
DECLARE(movable)
extern char start_by_jump[], start_by_call[], planted_return[];
void switch_stack(void **own_sp, void *other_sp);

static const struct function {
	const char *name;
	char *start, *end;
} functions[] = { FUNCTIONS(ROW){ 0 } };

typedef void function_fn(void (*call)(void), long turns);

static char *code = movable;
static double seconds;
static volatile long sink;

#define REPEAT(statement)                                                                          \
	for (const double end = thread_cpu_seconds() + seconds; thread_cpu_seconds() < end;)       \
		for (int turn = 0; turn < 50; turn++)                                              \
	statement

static function_fn *placed(const char *start)
{
	return (function_fn *)(code + (start - movable));
}

static void generate(void)
{
	const size_t size = (size_t)(movable_end - movable);
	char path[32];
	FILE *map;

	code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	memcpy(code, movable, size);
	__builtin___clear_cache(code, code + size);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	for (const struct function *each = functions; each->name; each++)
		fprintf(map, "%p %tx %s\n", placed(each->start), each->end - each->start,
			each->name);
	fclose(map);
}

static NOINLINE void hot(void)
{
	for (int i = 0; i < TURNS; i++)
		__asm__ volatile("");
}

static NOINLINE void caller(function_fn *function)
{
	REPEAT(function(hot, TURNS));
	sink++;
}

static NOINLINE void descend(void)
{
	static int depth;
	volatile char *frame = alloca(6000);

	frame[0] = 1;
	if (++depth > 200)
		caller(placed(framed));
	else
		placed(depth % 2 ? framed : frameless)(descend, 1);
	depth--;
}

static void *main_sp, *fiber_sp;

static NOINLINE void in_fiber(void)
{
	for (;;) {
		for (int i = 0; i < 20; i++)
			sink++;
		switch_stack(&fiber_sp, main_sp);
	}
}

static NOINLINE void resume(void)
{
	for (int i = 0; i < 1000; i++)
		switch_stack(&main_sp, fiber_sp);
	sink++;
}

/* Lays out what switch_stack() takes from a stack. */
static NOINLINE void run_fiber(void *start, void *return_addr)
{
	void **stack = calloc(FIBER_STACK_WORDS, sizeof(*stack));
#ifdef __x86_64__
	void *saved[] = { 0, 0, 0, return_addr, in_fiber, 0, start };
#else
	void *saved[12] = { in_fiber, return_addr, [11] = start };
#endif

	fiber_sp =
		memcpy((char *)(stack + FIBER_STACK_WORDS) - sizeof(saved), saved, sizeof(saved));
	REPEAT(resume());
	free(stack);
}

static void *do_nothing(void *unused)
{
	return unused;
}

static NOINLINE void start_thread_once(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, do_nothing, NULL);
	pthread_join(thread, NULL);
}

static NOINLINE void run(const char *name)
{
	for (const struct function *each = functions; each->name; each++)
		if (!strcmp(name, each->name))
			caller(placed(each->start));
	if (!strcmp(name, "deep")) {
		descend();
	} else if (!strcmp(name, "zero") || !strcmp(name, "planted")) {
		run_fiber(start_by_jump, *name == 'z' ? NULL : planted_return);
	} else if (!strcmp(name, "called")) {
		run_fiber(start_by_call, NULL);
	} else if (!strcmp(name, "threads")) {
		REPEAT(start_thread_once());
	}
	sink++;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	seconds = atof(argv[1]);
	if (!strcmp(argv[2], "generated"))
		generate();
	for (int i = 3; i < argc; i++)
		run(argv[i]);
	return 0;
}

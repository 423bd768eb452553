/*
 * Works and sleeps in turn, for about two seconds. It uses no C library, so that a build of it
 * holds only this project's code, and can be kept in tests/samples. x86-64 only.
 */
#include <sys/syscall.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void call_kernel(long number, const void *argument)
{
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(argument), "S"(0L)
			 : "rcx", "r11", "memory");
}

static inline __attribute__((always_inline)) void count(unsigned long turns)
{
	while (turns--)
		sink++;
}

static __attribute__((noinline)) void work(void)
{
	count(20000000);
}

static __attribute__((noinline)) void nap(void)
{
	static const struct timespec length = { 0, 100000000 };

	call_kernel(SYS_nanosleep, &length);
}

void start(void);

void start(void)
{
	__asm__(".cfi_undefined rip"); /* the stack ends here */
	for (int round = 0; round < 10; round++) {
		work();
		nap();
	}
	call_kernel(SYS_exit, NULL);
}

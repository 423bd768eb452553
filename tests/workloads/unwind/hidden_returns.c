/* hidden_returns: x86-64 assembly without tables, whose way back to its caller is hard to see. */
#include <stdlib.h>

#include "spin.h"

#define STACK_BYTES (1 << 20)
#define FUNCTION(name, body)                                                                       \
	__asm__(".text; .type " #name ", @function; " #name ": " body "; .size " #name             \
		", . - " #name);                                                                   \
	void name(void (*callee)(void), char *stack);                                              \
                                                                                                   \
	static NOINLINE void calls_##name(char *stack)                                             \
	{                                                                                          \
		for (const double end = thread_cpu_seconds() + 0.1; thread_cpu_seconds() < end;)   \
			name(work, stack);                                                         \
	}

long saved_sp;

static NOINLINE void work(void)
{
	for (int turn = 0; turn < 500000; turn++)
		__asm__ volatile("");
}

FUNCTION(address_in_vector, "pop %r11; movq %r11, %xmm5; xor %r11d, %r11d; mov $500000, %ecx;"
			    "1: dec %ecx; jnz 1b; movq %xmm5, %r11; push %r11; ret")
FUNCTION(sp_in_global,
	 "mov %rsp, saved_sp(%rip); mov %rsi, %rsp; call *%rdi; mov saved_sp(%rip), %rsp; ret")
FUNCTION(call_by_jump, "push %rbx; mov %rsp, %rbx; lea -8(%rsi), %rsp; lea 1f(%rip), %rax;"
		       "push %rax; jmp *%rdi; 1: mov %rbx, %rsp; pop %rbx; ret")

NOINLINE int main(void)
{
	char *stack = calloc(1, STACK_BYTES);

	calls_address_in_vector(stack + STACK_BYTES / 2);
	calls_sp_in_global(stack + STACK_BYTES / 2);
	calls_call_by_jump(stack + STACK_BYTES / 2);
	free(stack);
	return 0;
}

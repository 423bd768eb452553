/* Has .sframe and no .eh_frame, and a frame that its instructions do not tell: small_table. */
#include "../spin.h"

__asm__(".cfi_sections .sframe");

static NOINLINE void hot(void)
{
	while (thread_cpu_seconds() < 0.15)
		for (int turn = 0; turn < 200000; turn++)
			__asm__ volatile("");
}

/* On x86-64 the size of its frame comes from memory. */
void by_table(void (*call)(void));

__asm__(".text; .type by_table, %function; by_table: .cfi_startproc\n"
#ifdef __x86_64__
	"mov $40, %eax; mov %rax, -8(%rsp); sub -8(%rsp), %rsp; .cfi_def_cfa_offset 48\n"
	"call *%rdi; add 32(%rsp), %rsp; .cfi_def_cfa_offset 8; ret\n"
#else
	"stp x29, x30, [sp, #-32]!; .cfi_def_cfa_offset 32; .cfi_offset x29, -32\n"
	".cfi_offset x30, -24; blr x0; ldp x29, x30, [sp], #32; .cfi_def_cfa_offset 0\n"
	".cfi_restore x29; .cfi_restore x30; ret\n"
#endif
	".cfi_endproc; .size by_table, . - by_table");

int main(void)
{
	by_table(hot);
	return 0;
}

/*
 * Frames that only all of DWARF's call frame information can describe: described SECONDS NAME...
 * Each spends that much CPU time in hot().
 */
#include <stdlib.h>
#include <string.h>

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

#define FUNCTION(name, code)                                                                       \
	".type " #name ", %function\n" #name ": .cfi_startproc\n" code "\n.cfi_endproc\n"          \
	".size " #name ", . - " #name "\n"

/* As OpenSSL's AES-GCM: its frame is found by a register that its callee leaves alone. */
void by_any_register(long turns);
/* As OCaml: it calls on another stack, is marked as a signal frame, and needs two loads. */
void on_other_stack(void (*call)(void), void *stack_top);
/* Its expression loops, and the caller's frame pointer is saved in another register. */
void by_loop(void (*call)(void));
/* As Haskell: two frames on a stack that a register points to, while the stack pointer stays. */
void on_own_stack(void (*call)(void), void *stack_top);

/* From 5 and 0 on the stack: adds 8 five times, in a loop. */
#define FORTY "0x35, 0x30, 0x23, 8, 0x16, 0x31, 0x1c, 0x16, 0x14, 0x28, 0xf6, 0xff, 0x22"

/* clang-format off */
#ifdef __x86_64__
__asm__(".text\n"
FUNCTION(by_any_register,
	"mov %rsp, %rax; .cfi_def_cfa_register %rax; sub $200, %rsp; and $-64, %rsp\n"
	"call leaves_it_alone; mov %rax, %rsp; .cfi_def_cfa_register %rsp; ret")
FUNCTION(leaves_it_alone, "1: dec %rdi; jnz 1b; ret")
FUNCTION(on_other_stack,
	".cfi_signal_frame; mov %rsp, -8(%rsi); lea -8(%rsi), %rax; mov %rax, -16(%rsi)\n"
	"lea -16(%rsi), %rsp; .cfi_escape 0x0f, 6, 0x77, 0, 0x06, 0x06, 0x23, 8\n"
	"call *%rdi; mov 8(%rsp), %rsp; .cfi_def_cfa %rsp, 8; ret")
FUNCTION(by_loop,
	"push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
	"mov %rbp, %rbx; .cfi_register %rbp, %rbx; mov $1, %ebp; sub $32, %rsp\n"
	".cfi_escape 0x0f, 16, 0x77, 8, " FORTY ", 0x22\n"
	"call *%rdi; add $32, %rsp; .cfi_def_cfa %rsp, 16; mov %rbx, %rbp; .cfi_restore %rbp\n"
	"pop %rbx; .cfi_def_cfa_offset 8; .cfi_restore %rbx; ret")
FUNCTION(on_own_stack,
	"push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	"lea -16(%rsi), %rbp; lea 1f(%rip), %rax; mov %rax, 8(%rbp)\n"
	"lea 2f(%rip), %rax; mov %rax, (%rbp); jmp own_inner\n"
	"1: pop %rbp; .cfi_def_cfa_offset 8; .cfi_restore %rbp; ret")
#define OWN_FRAME ".cfi_def_cfa %rbp, 8; .cfi_same_value %rsp; .cfi_val_offset %rbp, 0\n"
FUNCTION(own_outer, OWN_FRAME "nop; 2: jmp *(%rbp)")
FUNCTION(own_inner, OWN_FRAME "call *%rdi; add $8, %rbp; .cfi_def_cfa_offset 0; jmp *-8(%rbp)"));
#else
#define ENTER "stp x29, x30, [sp, #-32]!; .cfi_def_cfa_offset 32\n" \
	".cfi_offset x29, -32; .cfi_offset x30, -24\n"
#define LEAVE "ldp x29, x30, [sp], #32; .cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30; ret"
__asm__(".text\n"
FUNCTION(by_any_register,
	"mov x9, sp; .cfi_def_cfa_register x9; mov x15, x30; .cfi_register x30, x15\n"
	"sub sp, sp, #208; bl leaves_it_alone; mov sp, x9; ret x15")
FUNCTION(leaves_it_alone, "1: subs x0, x0, #1; b.ne 1b; ret")
FUNCTION(on_other_stack,
	".cfi_signal_frame\n" ENTER "mov x9, sp; sub x10, x1, #8; stp x10, x9, [x1, #-16]!\n"
	"mov sp, x1; .cfi_escape 0x0f, 6, 0x8f, 0, 0x06, 0x06, 0x23, 32\n"
	"blr x0; ldr x9, [sp, #8]; mov sp, x9; .cfi_def_cfa sp, 32\n" LEAVE)
FUNCTION(by_loop,
	ENTER "str x19, [sp, #16]; .cfi_offset x19, -16\n"
	"mov x19, x29; .cfi_register x29, x19; mov x29, #1; sub sp, sp, #16\n"
	".cfi_escape 0x0f, 16, 0x8f, 8, " FORTY ", 0x22\n"
	"blr x0; add sp, sp, #16; .cfi_def_cfa sp, 32; .cfi_offset x29, -32\n"
	"ldr x19, [sp, #16]; .cfi_restore x19\n" LEAVE)
FUNCTION(on_own_stack,
	ENTER "sub x29, x1, #16; adr x9, 2f; adr x10, 1f; stp x9, x10, [x29]; b own_inner\n"
	"1:" LEAVE)
#define OWN_FRAME ".cfi_def_cfa x29, 8; .cfi_same_value sp; .cfi_val_offset x29, 0\n" \
	".cfi_offset x30, -8\n"
FUNCTION(own_outer, OWN_FRAME "nop; 2: ldr x9, [x29]; br x9")
FUNCTION(own_inner, OWN_FRAME "blr x0; ldr x9, [x29], #8; .cfi_def_cfa_offset 0; br x9"));
#endif
/* clang-format on */

static _Alignas(16) char other_stack[1 << 16];

static NOINLINE void use(volatile char *bytes)
{
	bytes[0] = 1;
}

static NOINLINE void in_register(void)
{
	const double end = thread_cpu_seconds() + seconds;

	do
		by_any_register(200000);
	while (thread_cpu_seconds() < end);
}

static NOINLINE void in_switch(void)
{
	on_other_stack(hot, other_stack + sizeof(other_stack));
}

static char *first_stack_top;

static NOINLINE void away(void)
{
	on_other_stack(hot, first_stack_top);
	__asm__ volatile("");
}

/* As OCaml when it calls C: from a stack of its own back to the thread's. */
static NOINLINE void in_back(void)
{
	first_stack_top = (char *)__builtin_frame_address(0) - 1024;
	on_other_stack(away, other_stack + sizeof(other_stack));
	first_stack_top = NULL;
}

/* It needs its frame pointer. */
static NOINLINE void in_loop(void)
{
	use(__builtin_alloca(100 + (seconds > 9)));
	by_loop(hot);
}

static NOINLINE void in_own(void)
{
	on_own_stack(hot, other_stack + sizeof(other_stack));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = { { "register", in_register },
		       { "switch", in_switch },
		       { "loop", in_loop },
		       { "back", in_back },
		       { "own", in_own } };
	/* With this, each copy is wasteful, and so BPF is sent the rules of every shape. */
	char frame[1 << 14];

	use(frame);
	seconds = argc > 1 ? atof(argv[1]) : 0;
	for (int i = 2; i < argc; i++)
		for (size_t k = 0; k < sizeof(shapes) / sizeof(*shapes); k++)
			if (!strcmp(argv[i], shapes[k].name))
				shapes[k].run();
	return 0;
}

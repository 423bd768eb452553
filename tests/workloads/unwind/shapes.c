/*
 * Stacks of every awkward shape: shapes SECONDS NAME... Each spends that much CPU time, or with 0
 * runs once, for single-stepping.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "../spin.h"

static double seconds;
static volatile size_t sink;

#define REPEAT(times, statement)                                                                   \
	do {                                                                                       \
		double end = thread_cpu_seconds() + seconds;                                       \
		do                                                                                 \
			for (int turn = 0; turn < (seconds ? (times) : 1); turn++)                 \
				statement;                                                         \
		while (seconds && thread_cpu_seconds() < end);                                     \
	} while (0)

static NOINLINE void hot(void)
{
	REPEAT(200000, __asm__ volatile(""));
}

/* Nearly all of it is prologue and epilogue. */
static NOINLINE void tiny(void)
{
#ifdef __x86_64__
	__asm__ volatile("" ::: "rbx", "r12", "r13", "r14", "r15");
#elif defined(__i386__)
	__asm__ volatile("" ::: "ebx", "esi", "edi");
#else
	__asm__ volatile("" ::: "x19", "x20", "x21", "x22", "x30");
	/* An emulator takes interrupts only at branches, and would hardly ever stop here. */
	__asm__ volatile("mov x9, #40; 1: subs x9, x9, #1; b.ne 1b" ::: "x9", "cc");
#endif
	sink = sink * 3 + 1;
}

static NOINLINE void in_leaf(void)
{
	REPEAT(50000, tiny());
}

static NOINLINE void in_syscall(void)
{
	REPEAT(1000, sink = (size_t)getppid());
}

static NOINLINE void touch(char *page)
{
	*page = 1;
}

static NOINLINE void in_fault(void)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REPEAT(100, (touch(page), madvise(page, 4096, MADV_DONTNEED)));
}

static NOINLINE void in_plt(void)
{
	static const char *volatile text = "";

	REPEAT(50000, sink = strlen(text));
}

static NOINLINE void in_vdso(void)
{
	struct timespec now;

	REPEAT(5000, clock_gettime(CLOCK_MONOTONIC, &now));
}

static NOINLINE void handler(int number)
{
	sink = (size_t)number;
	hot();
}

static NOINLINE void in_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
}

static NOINLINE void in_altstack(void)
{
	static char stack[1 << 18];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) / 2 }, NULL);
	sigaction(SIGUSR2,
		  &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK | SA_SIGINFO },
		  NULL);
	raise(SIGUSR2);
}

static NOINLINE void use(volatile char *bytes)
{
	bytes[0] = 1;
}

static NOINLINE void realigned(size_t size)
{
	_Alignas(128) char aligned[128];

	use(aligned);
	use(alloca(size));
	hot();
}

static NOINLINE void in_alloca(void)
{
	use(alloca(sink % 64 + 100));
	realigned(sink % 64 + 200);
}

static NOINLINE void *thread_main(void *unused)
{
	hot();
	return unused;
}

static NOINLINE void in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

#ifdef __GLIBC__
static NOINLINE void coroutine_main(void)
{
	hot();
}

static NOINLINE void in_coroutine(void)
{
	static ucontext_t caller, coroutine;
	static char stack[1 << 16];

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, coroutine_main, 0);
	swapcontext(&caller, &coroutine);
}
#endif

/* Each calls its argument. */
void bare_assembly(void (*call)(void));
void stored_cfa(void (*call)(void));

/* BPF is told of code without tables one address at a time, so it seldom has a rule for this. */
void long_assembly(void);

#if defined(__x86_64__)
#define HAS_ASSEMBLY
/* The first has neither tables nor a frame pointer. The second finds its frame as OpenSSL does. */
__asm__(".text\n"
	".type bare_assembly, @function\n"
	"bare_assembly: push %rbp; push %rbx; sub $24, %rsp; mov $1, %ebp; call *%rdi\n"
	"  add $24, %rsp; pop %rbx; pop %rbp; ret\n"
	".size bare_assembly, . - bare_assembly\n"
	".type stored_cfa, @function\n"
	"stored_cfa: .cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
	"  sub $200, %rsp; and $-64, %rsp; mov %rax, 16(%rsp)\n"
	"  .cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8\n"
	"  call *%rdi; mov 16(%rsp), %rsp; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc\n"
	".size stored_cfa, . - stored_cfa\n"
	".type long_assembly, @function\n"
	"long_assembly: .rept 3000; pause; .endr; ret\n"
	".size long_assembly, . - long_assembly\n");
/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const char generated_code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
#elif defined(__aarch64__)
#define HAS_ASSEMBLY
__asm__(".text\n"
	".type bare_assembly, %function\n"
	"bare_assembly: stp x30, x29, [sp, #-32]!; sub sp, sp, #32; mov x29, #1; blr x0\n"
	"  add sp, sp, #32; ldp x30, x29, [sp], #32; ret\n"
	".size bare_assembly, . - bare_assembly\n"
	".type stored_cfa, %function\n"
	"stored_cfa: .cfi_startproc; stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16\n"
	"  .cfi_offset x29, -16; .cfi_offset x30, -8; mov x29, sp; mov x9, sp; str x9, [sp, "
	"#-64]!\n"
	"  .cfi_escape 0x0f, 5, 0x8f, 0, 0x06, 0x23, 16\n"
	"  blr x0; add sp, sp, #64; .cfi_def_cfa sp, 16; ldp x29, x30, [sp], #16\n"
	"  .cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30; ret; .cfi_endproc\n"
	".size stored_cfa, . - stored_cfa\n"
	".type long_assembly, %function\n"
	"long_assembly: stp x29, x30, [sp, #-16]!; mov x29, sp; .rept 3000; isb; .endr\n"
	"  ldp x29, x30, [sp], #16; ret\n"
	".size long_assembly, . - long_assembly\n");
/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret */
static const unsigned int generated_code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					       0xd65f03c0 };
#endif

#ifdef HAS_ASSEMBLY
static NOINLINE void between_assembly(void)
{
	stored_cfa(hot);
}

static NOINLINE void in_assembly(void)
{
	use(alloca(sink % 64 + 100));
	bare_assembly(between_assembly);
}

static NOINLINE void in_roaming(void)
{
	char frame[1 << 16];

	use(frame);
	REPEAT(10, long_assembly());
}

static void (*generated)(void (*call)(void));

static NOINLINE void called_by_generated(void)
{
	generated(hot);
}

static NOINLINE void in_generated(void)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, generated_code, sizeof(generated_code));
	__builtin___clear_cache(code, code + sizeof(generated_code));
	generated = (void (*)(void (*)(void)))code;
	generated(called_by_generated);
}
#endif

static NOINLINE void recurse(int depth, size_t frame_bytes)
{
	use(alloca(frame_bytes));
	if (depth > 1)
		recurse(depth - 1, frame_bytes);
	else
		hot();
}

static NOINLINE void in_recursion(void)
{
	recurse(500, 1);
}

static NOINLINE void in_deep(void)
{
	recurse(1000, 2100);
}

/* More than a sample can carry, so it is cut until BPF has its rules. */
static NOINLINE void in_vast(void)
{
	recurse(1000, 6000);
}

static NOINLINE void in_huge(void)
{
	char frame[1 << 20];

	use(frame);
	hot();
}

/* For a while, its return address points at data. */
static NOINLINE void in_corrupt(void)
{
	void *volatile *record = __builtin_frame_address(0), *saved = record[1];

	record[1] = &seconds;
	hot();
	record[1] = saved;
}

static NOINLINE __attribute__((noreturn)) void finish(void)
{
	hot();
	_exit(0);
}

/* The call is its last instruction, so the return address lies in whatever comes next. */
static NOINLINE __attribute__((noreturn)) void in_noreturn(void)
{
	finish();
}

static const struct shape {
	const char *name;
	void (*run)(void);
} shapes[] = {
	{ "leaf", in_leaf },	       { "syscall", in_syscall },
	{ "fault", in_fault },	       { "plt", in_plt },
	{ "vdso", in_vdso },	       { "alloca", in_alloca },
	{ "signal", in_signal },       { "thread", in_thread },
#ifdef HAS_ASSEMBLY
	{ "assembly", in_assembly },   { "generated", in_generated },
	{ "roaming", in_roaming },
#endif
#ifdef __GLIBC__
	{ "coroutine", in_coroutine },
#endif
	{ "recursion", in_recursion }, { "altstack", in_altstack },
	{ "deep", in_deep },	       { "huge", in_huge },
	{ "corrupt", in_corrupt },     { "noreturn", in_noreturn },
	{ "vast", in_vast },
};

int main(int argc, char **argv)
{
	const struct shape *end = shapes + sizeof(shapes) / sizeof(shapes[0]);

	seconds = argc > 1 ? atof(argv[1]) : 0;
	for (int i = 2; i < argc; i++)
		for (const struct shape *shape = shapes; shape < end; shape++)
			if (!strcmp(argv[i], shape->name))
				shape->run();
	return 0;
}

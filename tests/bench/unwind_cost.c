/* Prints the nanoseconds that userspace takes to walk a warm copy of 30 frames. */
#include <fcntl.h>
#include <ucontext.h>

#include "base/clock.h"
#include "unwind/unwinder.h"

#define FRAMES 30
#define WALKS 200000

struct copy {
	struct sample_record sample;
	char parts[sizeof(struct part_header) + SAMPLE_STACK_BYTES_MAX];
};

extern void *__libc_stack_end;

static void set_regs(const ucontext_t *context, __u64 *r)
{
#ifdef ARCH_X86_64
	r[ARCH_REG_IP] = (__u64)context->uc_mcontext.gregs[REG_RIP];
	r[ARCH_REG_SP] = (__u64)context->uc_mcontext.gregs[REG_RSP];
	r[ARCH_REG_FP] = (__u64)context->uc_mcontext.gregs[REG_RBP];
#else
	memcpy(r, context->uc_mcontext.regs, sizeof(struct user_regs));
#endif
}

static __attribute__((noinline)) int take_copy(const struct process *process, struct copy *copy,
					       int depth)
{
	static ucontext_t context;
	struct sample_record *sample = &copy->sample;
	volatile int ret; /* so that the call is no jump */
	size_t bytes;

	if (depth > 1) {
		ret = take_copy(process, copy, depth - 1);
		return ret;
	}
	getcontext(&context);
	set_regs(&context, sample->regs.r);
	sample->stack_addr = sample->regs.r[ARCH_REG_SP];
	bytes = (uintptr_t)__libc_stack_end - sample->stack_addr;
	ret = process_read_memory(process, sample->stack_addr,
				  sample_add_part(sample, PART_STACK, NULL, bytes), bytes);
	return ret;
}

int main(void)
{
	struct unwinder *unwinder with_cleanup(unwinder_freep) = NULL;
	struct process *process with_cleanup(process_freep) = NULL;
	auto_close int proc_fd = open("/proc", O_PATH | O_DIRECTORY);
	struct unwind_result result = { 0 };
	static struct copy copy;
	uint64_t start_ns;

	/* main and the three frames that lead to it are among the 30. */
	if (process_open(proc_fd, (uint32_t)getpid(), &process, NULL) ||
	    unwinder_new(&(struct unwinder_options){ 0 }, &unwinder) ||
	    take_copy(process, &copy, FRAMES - 4))
		return 1;
	start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	for (int i = 0; i < WALKS; i++)
		unwinder_walk(unwinder, process, &copy.sample, NULL, &result);
	printf("%.0f\n", (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / WALKS);
	return result.cause || result.count != FRAMES;
}

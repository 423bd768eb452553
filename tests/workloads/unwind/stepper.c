/*
 * stepper SKIPPED_CALLS PROGRAM...: runs a program one instruction at a time, and at each compares
 * the unwound stack with the calls that it has watched being made. It prints a line for each
 * difference, and the number of steps last. The first SKIPPED_CALLS calls of the entry code, such
 * as the loader's work, run at full speed.
 */
#include <signal.h>

#include "traced.h"

struct call {
	uint64_t runtime_addr; /* as a frame has it */
	uint64_t slot;	       /* of its return address */
	bool is_signal;
};

struct stepper {
	pid_t pid;
	struct traced traced;
	VEC(struct call) calls;
};

static uint64_t peek(const struct stepper *stepper, uint64_t addr)
{
	uint64_t word = (uint64_t)ptrace(PTRACE_PEEKDATA, stepper->pid, addr, NULL);

	return stepper->traced.sample.flags & SAMPLE_32_BIT ? (uint32_t)word : word;
}

/* Returns the signal that stopped it, or 0 if it has ended. */
static int resume(const struct stepper *stepper, enum __ptrace_request how, long signal)
{
	int status;

	OR_DIE(!ptrace(how, stepper->pid, NULL, signal) && waitpid(stepper->pid, &status, 0) > 0);
	return WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

static void run_to_return(struct stepper *stepper)
{
	uint64_t addr = vec_last(&stepper->calls)->runtime_addr + 1;
	long code = ptrace(PTRACE_PEEKTEXT, stepper->pid, addr, NULL);

	OR_DIE(!ptrace(PTRACE_POKETEXT, stepper->pid, addr, (code & ~0xffL) | 0xcc));
	OR_DIE(resume(stepper, PTRACE_CONT, 0) == SIGTRAP);
	OR_DIE(!ptrace(PTRACE_POKETEXT, stepper->pid, addr, code));
	OR_DIE(!ptrace(PTRACE_POKEUSER, stepper->pid, offsetof(struct user, regs.rip), addr));
	stepper->calls.len--;
	traced_read_regs(&stepper->traced, stepper->pid);
	traced_read_mappings(&stepper->traced, stepper->pid);
}

static void watch(struct stepper *stepper, const struct user_regs *before, bool was_signalled)
{
	const __u64 *r = stepper->traced.sample.regs.r, ip = r[ARCH_REG_IP], sp = r[ARCH_REG_SP];
	uint64_t old_ip = before->r[ARCH_REG_IP], old_sp = before->r[ARCH_REG_SP];
	uint64_t word = stepper->traced.sample.flags & SAMPLE_32_BIT ? 4 : 8;
	struct call *last = stepper->calls.len ? vec_last(&stepper->calls) : NULL;

	if (was_signalled) {
		OR_DIE(!vec_push(&stepper->calls, (struct call){ old_ip, old_sp, true }));
		OR_DIE(!vec_push(&stepper->calls, (struct call){ peek(stepper, sp), sp, false }));
	} else if (last && (last->is_signal ? ip == last->runtime_addr
					    : old_sp == last->slot && sp > old_sp)) {
		stepper->calls.len--;
	} else if (sp == old_sp - word && peek(stepper, sp) - old_ip - 2 < 7 &&
		   ip != peek(stepper, sp)) {
		OR_DIE(!vec_push(&stepper->calls,
				 (struct call){ peek(stepper, sp) - 1, sp, false }));
	}
}

static void compare(struct stepper *stepper)
{
	uint64_t ip = stepper->traced.sample.regs.r[ARCH_REG_IP];
	const struct mapping *mapping;
	struct unwind_result result;
	bool is_prefix;

	if (!address_space_find(&stepper->traced.process->mappings, ip))
		traced_read_mappings(&stepper->traced, stepper->pid);
	result = traced_unwind(&stepper->traced);
	is_prefix = result.count <= stepper->calls.len + 1;
	for (size_t i = 1; is_prefix && i < result.count; i++)
		is_prefix = result.frames[i].runtime_addr ==
			    stepper->calls.items[stepper->calls.len - i].runtime_addr;
	if (is_prefix && !result.cause && result.count == stepper->calls.len + 1)
		return;
	mapping = result.frames[result.count - 1].mapping;
	printf("%s at %#lx, %zu of %zu frames, the last %s+%#lx\n",
	       is_prefix && result.cause ? cause_info(result.cause)->name : "wrong", ip,
	       result.count, stepper->calls.len + 1,
	       mapping && mapping->object ? mapping->object->path : "",
	       mapping ? mapping_file_off(mapping, result.frames[result.count - 1].runtime_addr)
		       : 0);
}

int main(int argc, char **argv)
{
	struct stepper stepper = { .pid = argc > 2 ? fork() : -1 };
	int skipped_calls = argc > 2 ? atoi(argv[1]) : 0, signal = 0, stop;
	unsigned long steps = 0;

	if (!stepper.pid) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		_exit(execvp(argv[2], argv + 2));
	}
	OR_DIE(stepper.pid > 0 && waitpid(stepper.pid, NULL, 0) > 0);
	OR_DIE(!ptrace(PTRACE_SETOPTIONS, stepper.pid, NULL, PTRACE_O_EXITKILL));
	traced_read_mappings(&stepper.traced, stepper.pid);
	traced_read_regs(&stepper.traced, stepper.pid);
	while ((stop = resume(&stepper, PTRACE_SINGLESTEP, signal))) {
		struct user_regs before = stepper.traced.sample.regs;

		traced_read_regs(&stepper.traced, stepper.pid);
		watch(&stepper, &before, signal);
		signal = stop == SIGTRAP ? 0 : stop;
		if (stepper.calls.len && skipped_calls-- > 0)
			run_to_return(&stepper);
		compare(&stepper);
		steps++;
	}
	printf("%lu\n", steps);
	return 0;
}

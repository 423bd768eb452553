/* Unwinds a thread that is stopped under ptrace, with kprof's own code. */
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "unwind/unwinder.h"

#define OR_DIE(holds) ((holds) ? (void)0 : (fprintf(stderr, "failed: %s\n", #holds), exit(2)))

struct traced {
	struct process *process;
	struct unwinder *unwinder;
	struct sample_record sample;
};

static inline void traced_read_mappings(struct traced *traced, pid_t pid)
{
	auto_close int proc_fd = open("/proc", O_PATH | O_DIRECTORY);

	if (traced->process)
		process_free(traced->process);
	OR_DIE(!process_open(proc_fd, (uint32_t)pid, &traced->process, NULL));
	if (!traced->unwinder)
		OR_DIE(!unwinder_new(&(struct unwinder_options){ 0 }, &traced->unwinder));
}

static inline void traced_read_regs(struct traced *traced, pid_t tid)
{
	struct user_regs_struct r;

	OR_DIE(!ptrace(PTRACE_GETREGS, tid, NULL, &r));
	traced->sample = (struct sample_record){
		.flags = SAMPLE_STILL_BLOCKED | (r.cs == 0x23 ? SAMPLE_32_BIT : 0),
		.regs = { { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
			    r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip } },
	};
}

static inline struct unwind_result traced_unwind(struct traced *traced)
{
	struct unwind_result result;

	unwinder_walk(traced->unwinder, traced->process, &traced->sample, NULL, &result);
	return result;
}

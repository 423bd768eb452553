/*
 * A thread that is stopped under ptrace, and what the parts of the truth check share.
 *
 * The check stops a program at random moments (main.c). At each it has the real kprof take a sample
 * (sampler.h), and finds the true stack from the files' tables (oracle.h) or, where those do not
 * reach, by watching the thread return (stepping.h). It knows x86-64 alone.
 */
#pragma once

#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/container/hashmap.h"
#include "base/container/vec.h"

#define MUST(holds)                                                                                \
	((holds) ? (void)0 : (fprintf(stderr, "truth: %s failed: %m\n", #holds), exit(2)))

/* A stack, leaf first: the address that each frame goes on at. */
struct chain {
	VEC(uint64_t) addrs;
	bool is_whole;
	bool needs_runtime;  /* no table leads past one of its frames */
	bool may_not_return; /* its last frame could mislead stepping */
};

struct tracee {
	pid_t tid;
	int memory_fd; /* its /proc/PID/mem */
	int status;    /* of its latest stop, as from waitpid() */
	struct user_regs_struct regs;
};

/* Lets it run to its next stop. Returns whether it still lives. */
static inline bool tracee_run(struct tracee *tracee, enum __ptrace_request how)
{
	ptrace(how, tracee->tid, NULL, NULL);
	MUST(waitpid(tracee->tid, &tracee->status, __WALL) == tracee->tid);
	return WIFSTOPPED(tracee->status) &&
	       !ptrace(PTRACE_GETREGS, tracee->tid, NULL, &tracee->regs);
}

/* If a breakpoint has stopped it, moves it back to the instruction that this replaced. */
static inline bool tracee_undo_breakpoint(struct tracee *tracee)
{
	siginfo_t signal;

	if (tracee->status >> 8 != SIGTRAP ||
	    ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &signal) || signal.si_code != SI_KERNEL)
		return false;
	tracee->regs.rip--;
	return !ptrace(PTRACE_SETREGS, tracee->tid, NULL, &tracee->regs);
}

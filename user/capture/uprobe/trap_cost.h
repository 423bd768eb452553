/*
 * What a uprobe's trap costs on this machine. It varies tenfold with the CPU, its mitigations, the
 * hypervisor and the kernel, and a BPF program cannot time it, since it runs in the middle. So
 * kprof probes a few functions of its own, for itself alone, and times calls to them. It does so
 * again during the run, since any one moment may be disturbed.
 */
#pragma once

#include "capture/uprobe/link.h"
#include "wire/uprobes.h"

#define TRAP_BATCHES 16 /* the latest that are kept */

/* The first three are set before the first call, and the rest starts as zeros. */
struct trap_trial {
	int program_fd; /* of kprof_trap */
	int proc_fd;
	bool links_hold_many;

	int links[UPROBE_TRAP_COUNT + 1];
	size_t link_count;
	uint32_t call_ns[UPROBE_TRAP_COUNT][TRAP_BATCHES];
	uint64_t batches;
};

/* A failure means that kprof cannot use uprobes here, and `err` says why. */
int trap_trial_open(struct trap_trial *trial, struct error *err);

/* Times one more batch of calls, which takes well under a millisecond, and gives the estimate. */
void trap_trial_run(struct trap_trial *trial, uint32_t trap_ns[UPROBE_TRAP_COUNT]);

void trap_trial_close(struct trap_trial *trial, struct closer *closer);

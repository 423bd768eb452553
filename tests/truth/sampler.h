/*
 * kprof's side of the truth check: a real recorder with the real BPF programs, which samples a
 * thread when it is told to and not by the clock.
 *
 * The program that the clock would run is attached to a perf event that counts one thread's context
 * switches. A stopped thread is woken and stops again before it reaches user space, so BPF sees the
 * very registers and stack that the oracles see. The event is enabled only meanwhile. All the rest
 * is as for a user: the copy and its limits, the walk in BPF, the side band, and the delay before
 * userspace walks and steers.
 */
#pragma once

#include "truth/tracee.h"
#include "unwind/unwinder.h"

/* What kprof made of one sample. */
struct answer {
	uint64_t time_ns;
	pid_t tid;
	struct chain chain; /* a caller's address is kprof's: the return address less one */
	enum cause cause;
	bool was_walked_in_bpf;
};

/* `pid` is held before its exec. There is one sampler in a process. */
void sampler_start(pid_t pid, enum unwind_mode mode);

/* Every answer can be taken once this returns. */
void sampler_stop(void);

/* The descriptor that sampler_sample() needs for a thread, or -1 if that has ended. */
int sampler_open_trigger(pid_t tid);

/* Returns how many samples were taken: more than one if the thread was preempted, 0 if it ended. */
uint64_t sampler_sample(struct tracee *tracee, int trigger_fd);

/* Takes the oldest answer, if there is one. The caller frees its chain. */
bool sampler_take(struct answer *answer);

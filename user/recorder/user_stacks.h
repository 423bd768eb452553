/*
 * Gives a sample its user stack, by putting three modules to work in order.
 *
 * The unwinder walks the native frames, with the process's runtimes stepping over their own. The
 * runtimes then name what they can. Steering, where there is BPF, learns from both. Generated code
 * that is left over gets the process's perf map or jitdump file. One thread owns it.
 */
#pragma once

#include "capture/capture.h"
#include "recorder/recorder.h"
#include "recorder/walk.h"

struct user_stacks;

/* All arguments are borrowed. NULL if out of memory. */
struct user_stacks *user_stacks_new(const struct recorder_options *options,
				    const struct capture *capture, const struct system *system);
void user_stacks_free(struct user_stacks *stacks);

/* Completes a walk that has its sample and process. It holds until the next call. 0 or -ENOMEM. */
int user_stacks_walk(struct user_stacks *stacks, struct walk *walk);

/* Tells BPF of the process's runtimes, without waiting for a sample. */
void user_stacks_prepare(struct user_stacks *stacks, const struct process *process);

/* The process has ended, or has replaced its program. */
void user_stacks_forget(struct user_stacks *stacks, const struct process *process);

/* Visits the JIT source of each live process that has needed one. */
void user_stacks_visit_jit(const struct user_stacks *stacks,
			   void (*visit)(void *ctx, struct jit_source *source), void *ctx);

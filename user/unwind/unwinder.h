/* Finishes the walk of a sample's user stack. One thread owns an unwinder. */
#pragma once

#include "proc/process.h"
#include "wire/records.h"

#define UNWIND_DEPTH_DEFAULT 1024
#define UNWIND_DEPTH_MAX SAMPLE_WALKED_FRAMES_MAX

enum unwind_mode {
	UNWIND_AUTO,
	UNWIND_COPY,
	UNWIND_FP
};

struct unwinder_options {
	enum unwind_mode mode;
	uint32_t max_depth;
	/* The BPF maps that the walk in BPF reads; zero or less where it does not run. */
	int walk_rules_fd, walk_blocks_fd, walk_processes_fd, walk_slots_fd;
};

struct unwind_frame {
	/* Within the current instruction: for a frame in a call, the return address less one. */
	uint64_t runtime_addr;
	/*
	 * The frame's lowest address, whether it was walked in BPF or here. It is 0 for the callers
	 * that the kernel's own walk found. On arm64 it can be too low for a frame whose callee was
	 * walked by its frame pointer.
	 */
	uint64_t sp;
	const struct mapping *mapping; /* NULL only for a leaf outside every mapping */
};

struct unwind_result {
	const struct unwind_frame *frames; /* leaf first; they hold until the next call */
	size_t count;
	enum cause cause; /* why the stack is not whole, or CAUSE_NONE */
};

struct unwinder;

int unwinder_new(const struct unwinder_options *options, struct unwinder **unwinder);
void unwinder_free(struct unwinder *unwinder);
DEFINE_CLEANUP(struct unwinder *, unwinder_free);

/*
 * `process` is as it was at the sample's time. This also decides which processes are walked in BPF,
 * and gives BPF the rules that they needed.
 */
void unwinder_walk(struct unwinder *unwinder, const struct process *process,
		   const struct sample_record *sample, struct unwind_result *result);

/* The process has ended, or has replaced its program. */
void unwinder_forget(struct unwinder *unwinder, const struct process *process);

/*
 * Steering: decides what the BPF programs are told, and is the only writer of their tables.
 *
 * BPF starts out knowing nothing, and copies each stack. From the hints of each walk, this learns
 * which processes are better walked in BPF, and sends the rules (blocks.h), the ranges of code
 * (processes.h) and the stack addresses (slots.h) that they have needed. It also gives each
 * runtime's BPF part the layouts of its processes (layouts.h).
 *
 * A write that fails only costs a later sample its haste or its outer frames. A capture without
 * BPF has no steering. The thread that owns the unwinder owns it.
 */
#pragma once

#include "capture/bpf/tables.h"
#include "proc/system.h"
#include "runtime/finder.h"

/* The pointers are borrowed. */
struct steering_options {
	const struct bpf_tables *tables;
	struct unwinder *unwinder;
	bool walks_in_bpf; /* else only layouts are sent */
	bool is_fp_only;
	const struct system *system;
};

struct steering;

/* NULL if out of memory. */
struct steering *steering_new(const struct steering_options *options);
void steering_free(struct steering *steering);

/* Before a walk: fills in the guide's members about BPF, which hold until the next call. */
void steering_guide(struct steering *steering, const struct process *process,
		    struct unwind_guide *guide);

/* Right after that walk: gives BPF what it lacked, if the process is worth walking there. */
void steering_learn(struct steering *steering, const struct process *process,
		    const struct process_runtimes *runtimes, const struct sample_record *sample,
		    const struct unwind_result *walk);

/*
 * Sends the layouts that BPF has never had. After runtimes_name() has seen `sample`, also those
 * that it turned out to lack. `sample` may be NULL.
 */
void steering_send_layouts(struct steering *steering, const struct process *process,
			   const struct process_runtimes *runtimes,
			   const struct sample_record *sample);

/* The process has ended, or has replaced its program. */
void steering_forget(struct steering *steering, const struct process *process);

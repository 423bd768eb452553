/*
 * The walk of a sample's user stack.
 *
 * A sample holds the frames that BPF walked, if any, and a copy of the stack from there on. The
 * unwinder checks the former and walks the latter, by rules that it makes from each file's tables
 * or instructions. What a sample lacks, it reads through the process's reader of memory.
 *
 * A walk changes nothing outside the unwinder. Besides its frames it gives hints, from which
 * steering/steering.h decides what BPF is told. One thread owns an unwinder.
 */
#pragma once

#include "proc/process.h"
#include "unwind/stack_memory.h"
#include "walk/code_claim.h"
#include "wire/records.h"

#define UNWIND_DEPTH_DEFAULT 1024
#define UNWIND_DEPTH_MAX SAMPLE_WALKED_FRAMES_MAX

enum unwind_mode {
	UNWIND_AUTO,
	UNWIND_COPY, /* nothing is walked in BPF */
	UNWIND_FP,   /* frame pointers alone */
};

struct unwinder_options {
	enum unwind_mode mode;
	uint32_t max_depth; /* 0 for the default */
	uint32_t cpus;	    /* that are sampled, which the caches grow with; 0 for few */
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

/* What others know of the process that is walked. Zeroed, nothing is known. */
struct unwind_guide {
	/* Code that runtimes step over themselves, and their step (runtime/runtime.h). */
	const struct code_claim *claims;
	size_t claim_count;
	enum unwind_end (*step)(const void *ctx, const struct code_claim *claim,
				struct unwind_state *state, struct unwind_memory *memory,
				struct frame_note *note);
	const void *step_ctx;
	/* Why a stack ends in its generated code; 0 for CAUSE_NO_FRAME_POINTER. */
	enum cause without_frame_pointer;

	/*
	 * Whether the table of that version, by which BPF walked, was right about a frame's
	 * mapping. If this is NULL, BPF's frames are trusted.
	 */
	bool (*bpf_knew)(const void *ctx, uint32_t version, const struct unwind_frame *frame);
	const void *bpf_ctx;
};

/* A frame that a runtime's step was given. */
struct stepped_frame {
	uint32_t index;	  /* among the frames */
	uint32_t runtime; /* its number */
	struct frame_note note;
};

/* Which rule a frame needed. */
struct rule_use {
	uint64_t file_off;
	uint32_t code_serial; /* as in struct cached_rule */
};

/* What BPF would have needed to do by itself the part of the walk that it left to userspace. */
struct unwind_hints {
	const struct unwind_frame *frames; /* that part */
	const struct rule_use *uses;	   /* one for each of those frames */
	size_t count;

	const uint32_t *read_addrs; /* the low halves of the first addresses read on the stack */
	size_t read_count;
	bool used_outer_word; /* one of those lay beyond the copy, and was sent by itself */
	bool used_far_memory; /* or it lay in the sample's PART_FAR_MEMORY */
	uint64_t failed_addr; /* of the last read that failed, or 0 */
};

/* All that it points to holds until the next walk. */
struct unwind_result {
	const struct unwind_frame *frames; /* leaf first */
	size_t count;
	enum cause cause; /* why the stack is not whole, or CAUSE_NONE */

	const struct stepped_frame *stepped; /* leaf first */
	size_t stepped_count;
	struct unwind_hints hints;
};

struct unwinder;

int unwinder_new(const struct unwinder_options *options, struct unwinder **unwinder);
void unwinder_free(struct unwinder *unwinder);
DEFINE_CLEANUP(struct unwinder *, unwinder_free);

/* `process` is as it was at the sample's time. `guide` may be NULL. */
void unwinder_walk(struct unwinder *unwinder, const struct process *process,
		   const struct sample_record *sample, const struct unwind_guide *guide,
		   struct unwind_result *result);

/*
 * Gives wider hints for the last walk, whose copy was too short, by going on in the thread's own
 * stack. The thread has run since, so they only guess what its next sample will need. The walk's
 * frames stay as they were.
 */
void unwinder_look_beyond(struct unwinder *unwinder, struct unwind_hints *hints);

/* The rules that hints refer to. */
struct rule_cache *unwinder_rules(struct unwinder *unwinder);

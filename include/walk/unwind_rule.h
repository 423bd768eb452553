/*
 * How to get from a frame to its caller. Every source of unwind information is reduced to this one
 * form, which unwind_step.h follows both in BPF and in userspace.
 */
#pragma once

#include "wire/arch.h"

enum unwind_rule_kind {
	RULE_UNKNOWN, /* BPF has not been given it */
	RULE_DAMAGED,
	RULE_TOP, /* the first frame of a thread, a goroutine or a coroutine */
	RULE_FRAME,
	RULE_FRAME_POINTER,
	RULE_SIGNAL, /* the trampoline that a signal handler returns to */
	/* A RULE_FRAME whose stack pointer Go's runtime may have moved to another stack. */
	RULE_GO_SYSTEM_STACK,
	RULE_GO_CALLS_C,
	RULE_GO_CALLED_BY_C,
	RULE_GO_GROWS_STACK,
	RULE_PROGRAM, /* unwind_program.h follows it; unwind_step() has no rule for it */
};

enum unwind_rule_flags {
	RULE_CFA_IS_STORED = 1 << 0,
	RULE_SAVED_FROM_FP = 1 << 1, /* `saved_offset` counts from the frame pointer */
	RULE_SWITCHES_STACK = 1 << 2,
	RULE_INJECTED = 1 << 3,	     /* its caller was interrupted, and made no call */
	RULE_GUESSED = 1 << 4,	     /* no table vouches for it, so its result must be checked */
	RULE_KEEPS_SCRATCH = 1 << 5, /* guessed, but seen to restore no scratch register */
	RULE_PLANTED = 1 << 7,	     /* it is returned to at its first byte, and not after a call */
};

#define RULE_NO_REG 0xff
#define RULE_SAVED_MAX 11
#define RULE_SAVED_SAME 0
#define RULE_SAVED_LOST 0xff

/*
 * The canonical frame address (CFA) is the caller's stack pointer: `cfa_reg + cfa_offset`, plus
 * `8 * index_reg` if there is one. With RULE_CFA_IS_STORED, it is the word there plus `addend`.
 * The return address is in `return_reg`, or else at `CFA + return_offset`.
 *
 * A RULE_PROGRAM has only `flags` and `op_count`, and in `saved` a hash of its operations.
 */
struct unwind_rule {
	union {
		__s32 cfa_offset;
		__s32 op_count;
	};
	__s32 addend; /* for RULE_GO_CALLS_C: where the frame holds the goroutine */
	__s32 return_offset;
	__s32 saved_offset; /* from the CFA to the lowest saved register */
	__u8 kind, flags;
	__u8 cfa_reg, index_reg, return_reg;
	/* For each of arch_saved_reg(): one more than its distance in words from the lowest. */
	__u8 saved[RULE_SAVED_MAX];
};

_Static_assert(sizeof(struct unwind_rule) == 32, "it has no padding, and so serves as a key");

/* What the first instructions of a function, or its last, tell of a frame that is not yet set. */
enum frame_stage {
	STAGE_SET,
	STAGE_ABSENT,
	STAGE_PUSHED, /* its record is at the stack pointer; the frame pointer is the caller's */
};

#define UNWIND_INLINE static inline __attribute__((always_inline))

#ifdef ARCH_X86_64
#include "walk/unwind_x86_64.h"
#else
#include "walk/unwind_arm64.h"
#endif

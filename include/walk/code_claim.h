/*
 * How a runtime takes part in the walk of the native stack, in BPF and in userspace alike.
 *
 * The runtime claims ranges of code. At a frame in such a range the walk calls the runtime's step
 * in place of an unwind rule. The step moves to the caller, and leaves a note from which the frame
 * is named afterwards.
 */
#pragma once

#include "walk/unwind_rule.h"

#define CODE_CLAIMS_MAX 8 /* of one process; the first that fits counts */

struct code_claim {
	__u64 start, end;	 /* runtime addresses; with `object_id`, offsets in that file */
	__u64 object_id;	 /* for code of a file, wherever and however often that is mapped */
	__u64 identity;		 /* of the layout that the step needs */
	__u32 runtime;		 /* its number */
	__u32 is_generated_only; /* it leaves out whatever in the range lies in an ELF file */
};

#define FRAME_NOTE_WORDS 3

/* What a step read of its frame, such as a method, a bytecode offset and a cookie. */
struct frame_note {
	__u64 words[FRAME_NOTE_WORDS];
};

/* `object_id` is that of the ELF file that holds the code, or 0 if it is generated. */
UNWIND_INLINE bool code_claim_covers(const struct code_claim *claim, __u64 runtime_addr,
				     __u64 object_id, __u64 file_off)
{
	if (claim->object_id)
		return object_id == claim->object_id && file_off >= claim->start &&
		       file_off < claim->end;
	return runtime_addr >= claim->start && runtime_addr < claim->end &&
	       (!object_id || !claim->is_generated_only);
}

/*
 * The step from a frame whose code has no tables, where it takes a real stack to tell the frame.
 *
 * A frame pointer that the function never set is its caller's, and following it skips a frame. So a
 * step needs one of these, which are tried in this order:
 *
 * 1. The code is seen to return (code/search.h).
 * 2. A return address on the stack follows a direct call, the called code leads to the frame's
 *    instruction, and on that way it has moved the stack pointer by just the distance to that word.
 *    Or the same holds from where a symbol says that the function starts.
 * 3. The code seems to leave by a jump, and where its return address would then be, there is one.
 * 4. No return address lies between the stack pointer and the frame pointer, or in a register. The
 *    function's own must be somewhere, so it is the one in the frame record.
 * 5. A prologue that sets the frame pointer leads to the instruction, or the code restores its
 *    stack pointer from a word under the frame pointer.
 *
 * What 2, 4 and 5 prove holds for the address, and becomes its cached rule, which BPF may be given.
 */
#pragma once

#include "unwind/rules/rule_cache.h"
#include "unwind/stack_memory.h"

/* One walk, as the evidence sees it. */
struct evidence {
	struct rule_cache *rules;
	const struct process *process;
	uint64_t time_ns; /* of the sample */
	struct unwind_state *state;
	struct unwind_memory *memory;
	bool is_stack_stale; /* the thread has run since, so the stack proves nothing */
	bool is_on_fiber;    /* the stack is not the one that the thread started on */
};

/*
 * Moves the state from a frame in `mapping` to its caller. Gives UNWIND_AT_TOP for the first frame
 * of a thread or a fiber, and UNWIND_NO_RULE without evidence. `rule` is the one that was followed.
 */
enum unwind_end evidence_step(const struct evidence *evidence, const struct mapping *mapping,
			      struct unwind_rule *rule);

/*
 * Whether the code that the state is at, in `mapping`, has set its frame pointer to its own record.
 * This reads no stack, and so can check a chain of frame pointers that the kernel has walked.
 */
bool evidence_has_record(const struct evidence *evidence, const struct mapping *mapping);

/* Whether the state has returned to code in `mapping` that can be read, and that no call precedes.
 */
bool evidence_is_planted(const struct evidence *evidence, const struct mapping *mapping);

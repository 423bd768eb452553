/*
 * The step over code that opcache's JIT has compiled, in BPF and in userspace alike.
 *
 * The interpreter, execute_ex(), jumps to such code, which then runs in the interpreter's own
 * native frame. So the step only moves to an address in execute_ex(), whose unwind tables do the
 * rest. A few stubs have put more on the stack, and the return address of that frame shows how
 * much.
 */
#pragma once

#include "walk/unwind_step.h"
#include "wire/php_tables.h"

/* A stub that is called keeps a few words, and the exit from a trace keeps all 32 registers. */
#define PHP_STUB_WORDS_MAX 8
#define PHP_TRACE_EXIT_BYTES 256

UNWIND_INLINE bool php_calls_evaluator(const struct php_evaluator *evaluator, __u64 return_addr)
{
	bool is_found = false;

	for (int i = 0; i < PHP_EVALUATOR_CALLERS; i++)
		is_found |= return_addr - evaluator->callers[i].start < evaluator->callers[i].bytes;
	return is_found;
}

UNWIND_INLINE enum unwind_end php_step(const struct php_evaluator *evaluator,
				       struct unwind_state *state, struct unwind_memory *memory)
{
	const __u64 sp = state->regs.r[ARCH_REG_SP];

	for (__u64 i = 0; i < 2ULL * PHP_STUB_WORDS_MAX; i++) {
		const __u64 base = sp + i % PHP_STUB_WORDS_MAX * sizeof(__u64) +
				   i / PHP_STUB_WORDS_MAX * PHP_TRACE_EXIT_BYTES;
		__u64 return_addr = 0;

		if (evaluator->frame_bytes &&
		    !unwind_read_word(memory, base + evaluator->frame_bytes - sizeof(__u64),
				      &return_addr))
			return UNWIND_UNREADABLE;
		if (!evaluator->frame_bytes || php_calls_evaluator(evaluator, return_addr)) {
			unwind_move(state, evaluator->body_addr + 1, base, 0);
			return UNWIND_GOES_ON;
		}
	}
	return UNWIND_NO_RULE;
}

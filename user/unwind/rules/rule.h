/*
 * Helpers for whatever makes unwind rules (walk/unwind_rule.h): from DWARF, from Go's table, or
 * from instructions.
 *
 * Start with rule_of_frame() or rule_of_kind(), collect where the registers were saved in a struct
 * saved_regs, and pack those into the rule with rule_set_saved().
 */
#pragma once

#include "base/macros.h"
#include "walk/unwind_rule.h"

/* A rule that holds from the address that was asked for up to `end`, in the same address space. */
struct rule_span {
	struct unwind_rule rule;
	uint64_t end;
};

/* Where each register of arch_saved_reg() lies: an offset, or one of these. */
#define SAVED_SAME INT64_MAX
#define SAVED_LOST INT64_MIN

struct saved_regs {
	int64_t offsets[ARCH_SAVED_COUNT];
};

static inline struct unwind_rule rule_of_kind(enum unwind_rule_kind kind, uint8_t flags)
{
	return (struct unwind_rule){ .kind = kind,
				     .flags = flags,
				     .cfa_reg = RULE_NO_REG,
				     .index_reg = RULE_NO_REG,
				     .return_reg = RULE_NO_REG };
}

static inline bool fits_rule(int64_t offset)
{
	return offset > INT32_MIN && offset < INT32_MAX;
}

/* A frame whose return address is still where the call left it. */
static inline struct unwind_rule rule_of_frame(uint8_t cfa_reg, int32_t cfa_offset, uint8_t flags)
{
	struct unwind_rule rule = rule_of_kind(RULE_FRAME, flags);

	rule.cfa_reg = cfa_reg;
	rule.cfa_offset = cfa_offset;
	rule.return_reg = ARCH_LINK_REG;
	rule.return_offset = ARCH_LINK_REG == RULE_NO_REG ? -8 : 0;
	return rule;
}

/* The same in 32-bit code, which is i386's. */
static inline struct unwind_rule rule_of_narrow_frame(int32_t cfa_offset, uint8_t flags)
{
	struct unwind_rule rule = rule_of_frame(ARCH_REG_SP, cfa_offset, flags);

	rule.return_offset = -4;
	return rule;
}

static inline struct saved_regs saved_regs_all(int64_t offset)
{
	struct saved_regs saved;

	for (size_t i = 0; i < ARCH_SAVED_COUNT; i++)
		saved.offsets[i] = offset;
	return saved;
}

/* A register that lies too far from the others counts as lost. */
static inline void rule_set_saved(struct unwind_rule *rule, const struct saved_regs *saved,
				  uint8_t word_bytes)
{
	int64_t lowest = SAVED_SAME;

	for (size_t i = 0; i < ARCH_SAVED_COUNT; i++)
		if (fits_rule(saved->offsets[i]))
			lowest = MIN(lowest, saved->offsets[i]);
	rule->saved_offset = lowest == SAVED_SAME ? 0 : (int32_t)lowest;
	for (size_t i = 0; i < ARCH_SAVED_COUNT; i++) {
		int64_t offset = saved->offsets[i];

		if (offset == SAVED_SAME)
			rule->saved[i] = RULE_SAVED_SAME;
		else if (!fits_rule(offset) || (offset - lowest) % word_bytes)
			rule->saved[i] = RULE_SAVED_LOST;
		else
			rule->saved[i] =
				(uint8_t)MIN((offset - lowest) / word_bytes + 1, RULE_SAVED_LOST);
	}
}

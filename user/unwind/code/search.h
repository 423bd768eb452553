/*
 * Finds the frame of code that has no tables, by following its paths (path.h) to a way out.
 *
 * A return tells the frame for certain. Other ways out only suggest one: a computed jump may be a
 * tail call or a switch, and what follows a call that never returns is another function. Those
 * become candidates, which unwind/evidence.h tries against a real stack. Nothing here assumes that
 * the code keeps a frame pointer.
 *
 * Throughout, `is_return` says that a call returns to the instruction at `addr`.
 */
#pragma once

#include "unwind/code/source.h"
#include "unwind/rules/rule.h"

#define CODE_CANDIDATES_MAX 4

struct code_rule {
	struct unwind_rule rule;
	bool is_sp_loose;     /* the caller's stack pointer may lie higher than the rule gives */
	bool is_by_prologue;  /* the code goes on to put that return address in a frame record */
	bool needs_alignment; /* it says that code in a call has no frame, so sp is as at its entry
			       */
};

struct code_reading {
	struct code_rule rules[CODE_CANDIDATES_MAX]; /* the likeliest first */
	uint8_t count;
	bool is_certain;	 /* there is one rule, and the code was seen to return by it */
	bool never_returns;	 /* every path ends in a loop, a trap or a call */
	bool returns_opaquely;	 /* a path returns in a way that no rule can say */
	bool is_before_prologue; /* the frame pointer is still the caller's */
	bool keeps_sp_under_fp;	 /* it takes sp from its frame by the frame pointer, so it has set
				    that */
	bool follows_clone;	 /* a new thread starts here too, with no frame */
};

void code_read(const struct code_source *source, uint64_t addr, bool is_return,
	       struct code_reading *reading);

/* The rule that can be followed with no trial, and so by BPF; else one of kind RULE_UNKNOWN. */
struct unwind_rule code_reading_rule(const struct code_reading *reading);

/* Whether a prologue before `addr` sets the frame pointer, and leads there without changing it. */
bool code_follows_prologue(const struct code_source *source, uint64_t addr);

/*
 * The rule for `addr` if the function that starts at `entry` leads there. This serves for code that
 * shows no way out.
 */
bool code_read_from_entry(const struct code_source *source, uint64_t entry, uint64_t addr,
			  struct unwind_rule *rule);

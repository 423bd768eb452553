/*
 * One way through a piece of code, run on symbols instead of numbers.
 *
 * A path starts at the instruction whose frame is wanted, knowing nothing. Each register then holds
 * an expression in the registers of that start, such as "the word at sp + 32, plus 8". When the
 * path comes to a return, the expressions for the stack pointer and the return address are the
 * frame's rule, however the code has aligned, saved or switched its stack on the way.
 *
 * machine_run() (unwind/machine.h) applies one instruction by the calls below, and search.h chooses
 * which branches to take. Registers go by their place in struct user_regs.
 */
#pragma once

#include <string.h>

#include "unwind/rules/rule.h"

#define VALUE_LOADS_MAX 2
#define PATH_STORES_MAX 28
#define PATH_NO_CALL INT32_MIN

/* What a value counts from, if not from a register as it was at the start. */
enum value_base {
	VALUE_UNKNOWN = ARCH_REG_COUNT,
	VALUE_CONSTANT,
	VALUE_FIRST_FRESH, /* from here on, each is a stack pointer that could not be computed */
};

/* `base + offsets[0]`; and for each load, the word there plus the next offset. */
struct path_value {
	uint16_t base, loads;
	int32_t offsets[VALUE_LOADS_MAX + 1]; /* unused ones are zero */
};

struct path {
	uint64_t addr; /* of the next instruction */
	struct path_value regs[ARCH_REG_COUNT];
	int32_t highest_call; /* the stack pointer's offset at a call, or PATH_NO_CALL */
	uint16_t fresh_count; /* of the bases that it has made up */
	uint8_t sp_copy_life; /* for so many more instructions, a new sp is another stack's */
	bool has_switched;    /* it has left its stack, and goes on as if on the old one */
	bool has_released;    /* it has just given stack back, as an epilogue does */
	bool has_grown;	      /* it has taken stack since its last call */
	bool has_called;
	bool is_past_jump; /* it has gone on behind a computed jump */
	uint8_t store_count;
	struct path_store {
		struct path_value addr, value;
	} stores[PATH_STORES_MAX];
};

/* Where control goes after an instruction. */
enum flow_kind {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH, /* to `target`, or to the next */
	FLOW_JUMP,
	FLOW_PROLOGUE,	/* to the next; it starts a frame for `exit`, whose fp is `destination` */
	FLOW_RETURN,	/* to `exit` */
	FLOW_TAIL_CALL, /* through a table of the linker's; its callee returns to `exit` */
	FLOW_COMPUTED,	/* a tail call likewise, a switch, or a return to `destination` */
	FLOW_STOP,
};

/* The caller's instruction and stack pointers. */
struct path_exit {
	struct path_value ip, sp;
};

struct flow {
	enum flow_kind kind;
	uint64_t target;
	struct path_exit exit;
	struct path_value destination;
};

static inline struct path_value value_of(uint16_t base, int32_t offset)
{
	return (struct path_value){ .base = base, .offsets = { offset } };
}

static inline bool value_equals(struct path_value one, struct path_value other)
{
	return one.base != VALUE_UNKNOWN && !memcmp(&one, &other, sizeof(one));
}

struct path_value value_plus(struct path_value value, int64_t addend);

/* The address that a value was loaded from, if it is that word unchanged; else unknown. */
struct path_value value_slot(struct path_value value);

/* Whether two values differ by a constant, and `one - other` if so. */
bool value_distance(struct path_value one, struct path_value other, int64_t *distance);

void path_start(struct path *path, uint64_t addr);

/* Any number from ARCH_REG_COUNT on is a register that is not followed. */
struct path_value path_get(const struct path *path, uint32_t reg);
void path_set(struct path *path, uint32_t reg, struct path_value value);
void path_forget(struct path *path, uint32_t reg);

/* Of whole words. */
struct path_value path_load(const struct path *path, struct path_value addr);
void path_store(struct path *path, struct path_value addr, struct path_value value);

/*
 * The rule by which the frame at the path's start is left for `exit`; false if no rule can say it.
 * `is_sp_loose` is set if the caller's stack pointer may lie higher than the rule gives.
 */
bool path_rule(const struct path *path, struct path_exit exit, struct unwind_rule *rule,
	       bool *is_sp_loose);

/* The rule for where a path stands that started at a function's entry; false if none can say it. */
bool path_rule_back(const struct path *path, struct unwind_rule *rule);

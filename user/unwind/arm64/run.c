/* What the instructions of arm64 do to a path (unwind/code/path.h). */
#include "unwind/machine.h"

#ifdef ARCH_ARM64

#include "unwind/arm64/instruction.h"

#define PROLOGUE_DISTANCE_MAX 8192
#define PROLOGUE_INSTRUCTIONS_MAX 8 /* compilers put other work between the store and the move */

/* In most places, register 31 is not the stack pointer but zero. */
static uint32_t unless_zero(uint32_t reg)
{
	return reg == ARCH_REG_SP ? RULE_NO_REG : reg;
}

static void run_access(struct path *path, const struct arm64_access *access)
{
	const struct path_value base = path_get(path, access->base);

	if (access->base_change)
		path_set(path, access->base, value_plus(base, access->base_change));
	for (size_t i = 0; i < access->reg_count; i++) {
		const struct path_value slot = value_plus(base, access->offset + 8 * (int64_t)i);
		const uint32_t reg = unless_zero(access->regs[i]);

		if (access->is_load)
			path_set(path, reg, path_load(path, slot));
		else
			path_store(path, slot, path_get(path, reg));
	}
}

/* In these, register 31 as the target is the stack pointer. */
static bool may_set_sp(uint32_t word)
{
	return (word & 0xbfe00000) == 0x8b200000 || /* add, sub: extended register */
	       ((word & 0x9f800000) == 0x92000000 &&
		word >> 29 != 7) ||		  /* and, orr, eor: constant */
	       (word & 0xffa0f800) == 0x04205000; /* addvl, addpl */
}

/* Arithmetic on general registers, less what only compares, or signs or checks a pointer. */
static bool computes(uint32_t word)
{
	return (word & 0x1c000000) == 0x10000000 ||
	       ((word & 0x0e000000) == 0x0a000000 && word >> 16 != 0xdac1 &&
		(word & 0x1fe00000) != 0x1a400000);
}

static void run_data(struct path *path, uint32_t word)
{
	const uint32_t to = word & 31, from = word >> 5 & 31;
	const struct path_value other = path_get(path, unless_zero(word >> 16 & 31));
	const int64_t sign = word >> 30 & 1 ? -1 : 1;
	struct arm64_access access;

	if (arm64_access_of(word, &access)) {
		run_access(path, &access);
	} else if ((word & 0xbf800000) == 0x91000000) { /* add, sub: constant */
		const int64_t constant = (word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);

		path_set(path, to, value_plus(path_get(path, from), sign * constant));
	} else if ((word & 0xbfe0fc00) == 0x8b206000 && other.base == VALUE_CONSTANT) {
		/* A large frame's size is moved to a register first. */
		path_set(path, to, value_plus(path_get(path, from), sign * other.offsets[0]));
	} else if ((word & 0xffe00000) == 0xd2800000) { /* mov: constant */
		path_set(path, unless_zero(to), value_of(VALUE_CONSTANT, word >> 5 & 0xffff));
	} else if ((word & 0xffe0ffe0) == 0xaa0003e0) { /* mov: register */
		path_set(path, unless_zero(to), other);
	} else if (may_set_sp(word)) {
		path_forget(path, to);
	} else if (computes(word) || (word & 0xffe00c00) == 0xf8600800) { /* or ldr: register */
		path_forget(path, unless_zero(to));
	}
}

/* stp xN, x30, [sp, #-N]! or str x30, [sp, #-N]!, with which a function starts its frame. */
static bool pushes_link(uint32_t word)
{
	return (word & 0xffe07fe0) == 0xa9a07be0 || (word & 0xfff00fff) == 0xf8100ffe;
}

/* The first entry of a PLT goes to the loader four instructions after it has pushed two words. */
static int64_t bytes_pushed_for_loader(const struct code_source *source, uint64_t jump_addr)
{
	struct cursor code = code_source_at(source, jump_addr - 16);

	return cursor_u32(&code) == 0xa9bf7bf0 ? 16 : 0;
}

/* x16 and x17 are for leaving a function, but a switch or a computed goto may use them too. */
static bool jumps_by_index(const struct code_source *source, uint64_t jump_addr, uint32_t reg)
{
	struct cursor code = code_source_at(source, jump_addr - 4);
	const uint32_t before = cursor_u32(&code);

	return (before & 31) == reg && ((before & 0xff000000) == 0x8b000000 || /* add: register */
					(before & 0xffe00c00) == 0xf8600800);  /* ldr: register */
}

static enum flow_kind leave(const struct code_source *source, const struct path *path,
			    uint32_t word, enum arm64_flow how, struct path_exit *exit)
{
	const uint32_t reg = word >> 5 & 31;

	if ((word & 0xfffffc1f) == 0xd65f0000) { /* ret xN */
		exit->ip = path_get(path, unless_zero(reg));
		return FLOW_RETURN;
	}
	if (how == ARM64_COMPUTED_JUMP)
		return FLOW_COMPUTED;
	if (reg != 16 && reg != 17)
		return FLOW_RETURN;
	if (jumps_by_index(source, path->addr - 4, reg))
		return FLOW_COMPUTED;
	exit->sp = value_plus(exit->sp, bytes_pushed_for_loader(source, path->addr - 4));
	return FLOW_TAIL_CALL;
}

void machine_run(const struct code_source *source, struct cursor *code, struct path *path,
		 struct flow *flow)
{
	const uint32_t word = cursor_u32(code);
	int64_t distance = 0;
	const enum arm64_flow how = arm64_flow_of(word, &distance);

	flow->target = path->addr + (uint64_t)distance;
	flow->exit = (struct path_exit){ path->regs[ARCH_REG_LR], path->regs[ARCH_REG_SP] };
	flow->destination = path->regs[ARCH_REG_FP];
	path->addr += 4;
	switch (how) {
	case ARM64_NEXT:
		flow->kind = pushes_link(word) ? FLOW_PROLOGUE : FLOW_NEXT;
		return run_data(path, word);
	case ARM64_CALL:
		/* Assembly knows which registers its own callees keep, so the others stay. */
		flow->kind = FLOW_CALL;
		path_forget(path, 0);
		return path_forget(path, ARCH_REG_LR);
	case ARM64_BRANCH:
	case ARM64_JUMP:
		flow->kind = how == ARM64_JUMP ? FLOW_JUMP : FLOW_BRANCH;
		return;
	case ARM64_RETURN:
	case ARM64_COMPUTED_JUMP:
		flow->kind = leave(source, path, word, how, &flow->exit);
		return;
	default:
		flow->kind = FLOW_STOP;
	}
}

void machine_look_behind(const struct code_source *source, struct path *path)
{
	uint32_t before[4];

	code_source_before(source, path->addr, before, sizeof(before));
	for (size_t i = 0; i < ARRAY_SIZE(before); i++)
		if ((before[i] & ~31U) == 0x910003e0 &&
		    (before[i] & 31) != ARCH_REG_FP) /* mov xN, sp */
			path->sp_copy_life = (uint8_t)(i + 1);
}

uint64_t machine_find_prologue(const struct code_source *source, uint64_t addr)
{
	uint32_t before[PROLOGUE_INSTRUCTIONS_MAX];

	for (uint64_t end = addr; addr - end < PROLOGUE_DISTANCE_MAX && end > sizeof(before);
	     end -= 4) {
		uint32_t word;

		code_source_before(source, end, &word, sizeof(word));
		if ((word & 0xffc003ff) != 0x910003fd) /* add x29, sp, #N */
			continue;
		code_source_before(source, end, before, sizeof(before));
		for (size_t i = 0; i < ARRAY_SIZE(before); i++)
			if ((before[i] & 0xff407fff) == 0xa9007bfd) /* stp x29, x30, [sp, ...] */
				return end;
	}
	return 0;
}

#endif

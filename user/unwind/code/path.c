#include "unwind/code/path.h"

#define WORD_BYTES 8

/* Code that switches stacks keeps the old stack pointer first: in a register, or in memory. */
#define SP_COPY_LIFE_IN_REG 2
#define SP_COPY_LIFE_IN_MEMORY 16

static const struct path_value unknown = { .base = VALUE_UNKNOWN };

struct path_value value_plus(struct path_value value, int64_t addend)
{
	if (value.base == VALUE_UNKNOWN || !fits_rule(addend) ||
	    !fits_rule(value.offsets[value.loads] + addend))
		return unknown;
	value.offsets[value.loads] += (int32_t)addend;
	return value;
}

struct path_value value_slot(struct path_value value)
{
	if (!value.loads || value.offsets[value.loads])
		return unknown;
	value.loads--;
	return value;
}

bool value_distance(struct path_value one, struct path_value other, int64_t *distance)
{
	*distance = (int64_t)one.offsets[one.loads] - other.offsets[other.loads];
	one.offsets[one.loads] = other.offsets[other.loads] = 0;
	return value_equals(one, other);
}

void path_start(struct path *path, uint64_t addr)
{
	memset(path, 0, offsetof(struct path, stores));
	path->addr = addr;
	path->highest_call = PATH_NO_CALL;
	for (uint16_t reg = 0; reg < ARCH_REG_COUNT; reg++)
		path->regs[reg] = value_of(reg, 0);
}

struct path_value path_get(const struct path *path, uint32_t reg)
{
	return reg < ARCH_REG_COUNT ? path->regs[reg] : unknown;
}

static bool is_on_stack(const struct path *path, struct path_value addr)
{
	return addr.base == path->regs[ARCH_REG_SP].base || addr.base == ARCH_REG_SP ||
	       addr.base == ARCH_REG_FP || addr.base >= VALUE_FIRST_FRESH;
}

static void set_sp(struct path *path, struct path_value value)
{
	int64_t distance;

	if (value.base == VALUE_UNKNOWN || value.base == VALUE_CONSTANT) {
		value = value_of(VALUE_FIRST_FRESH + path->fresh_count++ % 0x8000, 0);
	} else if (value_distance(value, path->regs[ARCH_REG_SP], &distance)) {
		path->has_released = distance > 0;
		path->has_grown |= distance < 0;
	} else if (path->sp_copy_life && !is_on_stack(path, value)) {
		/* What a switch takes from the new stack, it has left on the old one. */
		path->has_switched = true;
		return;
	} else {
		path->has_released = true;
	}
	path->regs[ARCH_REG_SP] = value;
}

void path_set(struct path *path, uint32_t reg, struct path_value value)
{
	if (reg == ARCH_REG_SP) {
		set_sp(path, value);
	} else if (reg < ARCH_REG_COUNT) {
		if (value_equals(value, path->regs[ARCH_REG_SP]))
			path->sp_copy_life = MAX(path->sp_copy_life, SP_COPY_LIFE_IN_REG);
		path->regs[reg] = value;
	}
}

void path_forget(struct path *path, uint32_t reg)
{
	path_set(path, reg, unknown);
}

static size_t find_store(const struct path *path, struct path_value addr)
{
	size_t i = 0;

	while (i < path->store_count && !value_equals(path->stores[i].addr, addr))
		i++;
	return i;
}

struct path_value path_load(const struct path *path, struct path_value addr)
{
	size_t i;

	if (addr.base == VALUE_UNKNOWN || addr.base == VALUE_CONSTANT)
		return unknown;
	i = find_store(path, addr);
	if (i < path->store_count)
		return path->stores[i].value;
	return addr.loads++ < VALUE_LOADS_MAX ? addr : unknown;
}

/* Whether the way out may need a value again: a stack pointer, or what the caller owns. */
static bool is_precious(struct path_value value)
{
	if (value.base == ARCH_REG_SP || value.base >= VALUE_FIRST_FRESH)
		return !value.loads;
	return value.base < ARCH_REG_COUNT && value_equals(value, value_of(value.base, 0)) &&
	       (arch_saved_index(value.base) < ARCH_SAVED_COUNT || value.base == ARCH_LINK_REG);
}

void path_store(struct path *path, struct path_value addr, struct path_value value)
{
	size_t i;

	if (!is_on_stack(path, addr)) {
		if (value.base != path->regs[ARCH_REG_SP].base || value.loads)
			return;
		path->sp_copy_life = SP_COPY_LIFE_IN_MEMORY;
		if (addr.base == VALUE_UNKNOWN)
			return;
	}
	i = find_store(path, addr);
	if (i == PATH_STORES_MAX) {
		while (--i && is_precious(path->stores[i].value))
			;
	}
	path->store_count += i == path->store_count;
	path->stores[i] = (struct path_store){ addr, value };
}

/* Where a saved register lies, as struct saved_regs has it. */
static int64_t saved_offset_of(const struct path *path, uint32_t reg, struct path_value base,
			       int64_t max_offset)
{
	const struct path_value slot = value_slot(path->regs[reg]);
	int64_t distance;

	if (value_equals(path->regs[reg], value_of((uint16_t)reg, 0)))
		return SAVED_SAME;
	if (value_distance(slot, base, &distance) && distance <= max_offset)
		return distance;
	/* A switch loads the other side's registers, from wherever that has kept them. */
	return path->has_switched ? SAVED_SAME : SAVED_LOST;
}

static void describe_saved(const struct path *path, struct path_value cfa, struct unwind_rule *rule)
{
	const struct path_value fp = value_of(ARCH_REG_FP, 0);
	/* Before a tail call, V8 takes the frame pointer from its record, and then moves sp. */
	const bool is_from_fp =
		cfa.base != ARCH_REG_FP && value_equals(value_slot(path->regs[ARCH_REG_FP]), fp);
	struct saved_regs saved;

	for (uint32_t i = 0; i < ARCH_SAVED_COUNT; i++)
		saved.offsets[i] = saved_offset_of(path, arch_saved_reg(i), is_from_fp ? fp : cfa,
						   is_from_fp ? 0 : -1);
	rule->flags |= is_from_fp ? RULE_SAVED_FROM_FP : 0;
	rule_set_saved(rule, &saved, WORD_BYTES);
}

/* A register, or a word that one points at. The latter is how code keeps sp while it aligns it. */
static bool can_be_cfa(struct path_value sp)
{
	if (sp.base >= ARCH_REG_COUNT || sp.loads > 1)
		return false;
	return sp.base != ARCH_REG_SP || sp.loads || sp.offsets[0] >= 0;
}

static bool is_in_frame_record(const struct path *path, struct path_value slot)
{
	return value_equals(slot, value_of(ARCH_REG_FP, WORD_BYTES)) &&
	       value_equals(value_slot(path->regs[ARCH_REG_FP]), value_of(ARCH_REG_FP, 0));
}

/* Assembly may keep its stack pointer in a register that it knows its callee to leave alone. */
static bool restores_no_scratch(const struct path *path)
{
	for (uint16_t reg = 0; reg < ARCH_REG_IP; reg++) {
		const struct path_value value = path->regs[reg];

		if (arch_saved_index(reg) >= ARCH_SAVED_COUNT && reg != ARCH_REG_SP &&
		    reg != ARCH_LINK_REG && value.loads == 1 && !value.offsets[1] &&
		    is_on_stack(path, value))
			return false;
	}
	return !path->has_called;
}

bool path_rule(const struct path *path, struct path_exit exit, struct unwind_rule *rule,
	       bool *is_sp_loose)
{
	const struct path_value slot = value_slot(exit.ip);
	const bool is_in_reg =
		exit.ip.base < ARCH_REG_COUNT && value_equals(exit.ip, value_of(exit.ip.base, 0));
	struct path_value cfa = exit.sp;
	int64_t return_offset = 0;

	if (is_in_reg) {
		*is_sp_loose = !can_be_cfa(cfa);
		cfa = *is_sp_loose ? value_of(ARCH_REG_SP, 0) : cfa;
	} else {
		/* V8 moves the return address, to drop as many arguments as it was given. */
		*is_sp_loose = !value_distance(slot, cfa, &return_offset) || return_offset >= 0;
		if (*is_sp_loose && is_in_frame_record(path, slot)) {
			*rule = rule_of_kind(RULE_FRAME_POINTER, RULE_GUESSED);
			return true;
		}
		cfa = *is_sp_loose ? value_plus(slot, WORD_BYTES) : cfa;
		return_offset = *is_sp_loose ? -WORD_BYTES : return_offset;
		if (!can_be_cfa(slot) || !can_be_cfa(cfa) || !fits_rule(return_offset))
			return false;
	}
	*rule = rule_of_frame((uint8_t)cfa.base, cfa.offsets[0],
			      RULE_GUESSED | (cfa.loads ? RULE_CFA_IS_STORED : 0));
	rule->flags |= restores_no_scratch(path) ? RULE_KEEPS_SCRATCH : 0;
	rule->addend = cfa.offsets[1];
	rule->return_reg = is_in_reg ? (uint8_t)exit.ip.base : RULE_NO_REG;
	rule->return_offset = (int32_t)return_offset;
	describe_saved(path, cfa, rule);
	return true;
}

/* Where a register's first value lies now, as struct saved_regs has it. */
static int64_t find_saved(const struct path *path, uint32_t reg, int32_t entry_to_cfa)
{
	const struct path_value first = value_of((uint16_t)reg, 0);

	for (size_t i = 0; i < path->store_count; i++) {
		const struct path_value addr = path->stores[i].addr;

		if (addr.base == ARCH_REG_SP && !addr.loads &&
		    value_equals(path->stores[i].value, first))
			return (int64_t)addr.offsets[0] - entry_to_cfa;
	}
	return value_equals(path->regs[reg], first) ? SAVED_SAME : SAVED_LOST;
}

bool path_rule_back(const struct path *path, struct unwind_rule *rule)
{
	const int32_t entry_to_cfa = ARCH_LINK_REG == RULE_NO_REG ? WORD_BYTES : 0;
	const struct path_value sp = path->regs[ARCH_REG_SP];
	const int64_t frame_bytes = (int64_t)entry_to_cfa - sp.offsets[0];
	struct saved_regs saved;

	if (sp.base != ARCH_REG_SP || sp.loads || sp.offsets[0] > 0 || path->has_switched ||
	    !fits_rule(frame_bytes))
		return false;
	*rule = rule_of_frame(ARCH_REG_SP, (int32_t)frame_bytes, RULE_GUESSED);
#ifdef ARCH_REG_LR
	const int64_t link_offset = find_saved(path, ARCH_REG_LR, 0);

	if (link_offset == SAVED_LOST)
		return false;
	if (link_offset != SAVED_SAME) {
		rule->return_reg = RULE_NO_REG;
		rule->return_offset = (int32_t)link_offset;
	}
#endif
	for (uint32_t i = 0; i < ARCH_SAVED_COUNT; i++)
		saved.offsets[i] = find_saved(path, arch_saved_reg(i), entry_to_cfa);
	rule_set_saved(rule, &saved, WORD_BYTES);
	return true;
}

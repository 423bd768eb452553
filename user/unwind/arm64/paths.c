#include "unwind/arm64/paths.h"

#include "unwind/arm64/instruction.h"

#ifdef ARCH_ARM64

#define INSTRUCTIONS_MAX 4096
#define TARGETS_MAX 256
#define WAITING_MAX 32

/* The registers that a function must give back: those of arch_saved_reg(), and then x30. */
#define KEPT_COUNT (ARCH_SAVED_COUNT + 1)
#define KEPT_LINK ARCH_SAVED_COUNT

enum base {
	BASE_UNKNOWN,
	BASE_SP,
	BASE_FP,
	BASE_ITSELF, /* only as a source: the register has what it had at the start */
};

/* What the stack or frame pointer held at the start, plus `offset`. */
struct address {
	enum base base;
	int64_t offset;
};

struct kept_reg {
	struct address source; /* of its value */
	/* Loading it from where this path stored it only brings back the source that it had. */
	struct address stored_at, stored_source;
};

struct path {
	uint64_t elf_vaddr;
	struct address sp, fp;
	struct kept_reg kept[KEPT_COUNT];
	/* A large frame's size is moved to a register first. */
	uint8_t constant_reg;
	uint16_t constant;
};

struct search {
	const struct elf_file *file;
	unsigned int instructions_left;
	bool may_return;
	uint64_t targets[TARGETS_MAX];
	struct path waiting[WAITING_MAX];
	size_t target_count, waiting_count;
};

static const struct address nowhere = { BASE_UNKNOWN, 0 };

static struct address address_in(const struct path *path, uint32_t reg, int64_t offset)
{
	struct address address = reg == ARCH_REG_SP ? path->sp : path->fp;

	address.offset += offset;
	return reg == ARCH_REG_SP || reg == ARCH_REG_FP ? address : nowhere;
}

static void set_reg(struct path *path, uint32_t reg, struct address value)
{
	if (reg == ARCH_REG_SP)
		path->sp = value;
	else if (reg == ARCH_REG_FP)
		path->fp = value;
	else if (reg == ARCH_REG_LR)
		path->kept[KEPT_LINK].source = nowhere;
	else if (reg == path->constant_reg)
		path->constant_reg = RULE_NO_REG;
}

static void load_kept(struct kept_reg *kept, struct address slot)
{
	if (slot.base && slot.base == kept->stored_at.base && slot.offset == kept->stored_at.offset)
		*kept = (struct kept_reg){ .source = kept->stored_source };
	else
		kept->source = slot;
}

static void run_access(struct path *path, const struct arm64_access *access)
{
	struct address slot = address_in(path, access->base, access->offset);

	if (access->base_change)
		set_reg(path, access->base, address_in(path, access->base, access->base_change));
	for (size_t i = 0; i < access->reg_count; i++, slot.offset += 8) {
		const uint32_t reg = access->regs[i], index = arch_saved_index(reg);
		struct kept_reg *kept = index < KEPT_COUNT ? &path->kept[index] : NULL;

		if (access->is_load && reg != ARCH_REG_SP) /* here 31 is the zero register */
			set_reg(path, reg, nowhere);
		if (kept && access->is_load)
			load_kept(kept, slot);
		else if (kept && !kept->stored_at.base)
			*kept = (struct kept_reg){ kept->source, slot, kept->source };
	}
}

/* In these, register 31 as the target is the stack pointer, and not the zero register. */
static bool may_set_sp(uint32_t word)
{
	return (word & 0xbfe00000) == 0x8b200000 || /* add, sub: extended register */
	       ((word & 0x9f800000) == 0x92000000 &&
		word >> 29 != 7) ||		  /* and, orr, eor: constant */
	       (word & 0xffa0f800) == 0x04205000; /* addvl, addpl */
}

/* Arithmetic on general registers, less what only signs or checks a pointer. */
static bool computes(uint32_t word)
{
	return (word & 0x1c000000) == 0x10000000 ||
	       ((word & 0x0e000000) == 0x0a000000 && word >> 16 != 0xdac1);
}

static void run(struct path *path, uint32_t word)
{
	const uint32_t to = word & 31, from = word >> 5 & 31;
	const int64_t sign = word >> 30 & 1 ? -1 : 1;
	struct arm64_access access;

	if (arm64_access_of(word, &access)) {
		run_access(path, &access);
	} else if ((word & 0xbf800000) == 0x91000000) { /* add, sub: constant */
		const int64_t constant = (word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);

		set_reg(path, to, address_in(path, from, sign * constant));
	} else if ((word & 0xbfe0fc00) == 0x8b206000 && (word >> 16 & 31) == path->constant_reg) {
		set_reg(path, to, address_in(path, from, sign * path->constant));
	} else if ((word & 0xffe00000) == 0xd2800000 &&
		   to < arch_saved_reg(0)) { /* mov: constant */
		path->constant_reg = (uint8_t)to;
		path->constant = (uint16_t)(word >> 5);
	} else if (may_set_sp(word) || (computes(word) && to != ARCH_REG_SP)) {
		set_reg(path, to, nowhere);
	}
}

/* Where a kept register lies, as struct saved_regs has it. The path's stack pointer is the CFA. */
static int64_t saved_offset_of(const struct path *path, size_t index)
{
	const struct address source = path->kept[index].source;

	if (source.base == BASE_ITSELF)
		return SAVED_SAME;
	if (source.base != path->sp.base || source.offset >= path->sp.offset ||
	    (source.base == BASE_SP && source.offset < 0))
		return SAVED_LOST;
	return source.offset - path->sp.offset;
}

/* A path that runs on past a call that never returns loses the link register, and so fails here. */
static bool conclude(const struct path *path, struct unwind_rule *rule)
{
	const int64_t link_offset = saved_offset_of(path, KEPT_LINK);
	struct saved_regs saved;

	if (!path->sp.base || path->sp.offset < 0 || !fits_rule(path->sp.offset) ||
	    (link_offset != SAVED_SAME && !fits_rule(link_offset)))
		return false;
	*rule = rule_of_frame(path->sp.base == BASE_SP ? ARCH_REG_SP : ARCH_REG_FP,
			      (int32_t)path->sp.offset, RULE_GUESSED);
	if (link_offset != SAVED_SAME) {
		rule->return_reg = RULE_NO_REG;
		rule->return_offset = (int32_t)link_offset;
	}
	for (size_t i = 0; i < ARCH_SAVED_COUNT; i++)
		saved.offsets[i] = saved_offset_of(path, i);
	rule_set_saved(rule, &saved, 8);
	return true;
}

static void branch(struct search *search, const struct path *path, uint64_t target, bool is_jump)
{
	for (size_t i = 0; i < search->target_count; i++)
		if (search->targets[i] == target)
			return;
	/* The last place is for a jump, which is its path's only way on. */
	if (search->target_count == TARGETS_MAX ||
	    search->waiting_count + !is_jump >= WAITING_MAX) {
		search->may_return = true;
		return;
	}
	search->targets[search->target_count++] = target;
	search->waiting[search->waiting_count] = *path;
	search->waiting[search->waiting_count++].elf_vaddr = target;
}

/* stp xN, x30, [sp, #-N]! or str x30, [sp, #-N]!, with which a function starts its frame. */
static bool pushes_link(uint32_t word)
{
	return (word & 0xffe07fe0) == 0xa9a07be0 || (word & 0xfff00fff) == 0xf8100ffe;
}

/* The first entry of a PLT goes to the loader four instructions after it has pushed two words. */
static int64_t bytes_pushed_for_loader(const struct elf_file *file, uint64_t jump_vaddr)
{
	struct cursor code = elf_file_at_vaddr(file, jump_vaddr - 16);

	return cursor_u32(&code) == 0xa9bf7bf0 ? 16 : 0;
}

/* x16 and x17 are for leaving a function, but a switch or a computed goto may use them too. */
static bool jumps_by_index(const struct elf_file *file, uint64_t jump_vaddr)
{
	struct cursor code = elf_file_at_vaddr(file, jump_vaddr - 4);
	const uint32_t before = cursor_u32(&code), jump = cursor_u32(&code);

	return (jump & 0xffffffdf) == 0xd61f0200 && (before & 31) == (jump >> 5 & 31) &&
	       ((before & 0xff000000) == 0x8b000000 || /* add: register */
		(before & 0xffe00c00) == 0xf8600800);  /* ldr: register */
}

static bool follow(struct search *search, struct path path, struct unwind_rule *rule)
{
	struct cursor code = elf_file_at_vaddr(search->file, path.elf_vaddr);
	const struct address *link = &path.kept[KEPT_LINK].source;

	for (; search->instructions_left; path.elf_vaddr += 4) {
		const uint32_t word = cursor_u32(&code);
		int64_t distance = 0;
		enum arm64_flow flow = arm64_flow_of(word, &distance);
		const bool has_loaded_link = link->base == BASE_SP || link->base == BASE_FP;

		search->instructions_left--;
		if (flow == ARM64_RETURN && jumps_by_index(search->file, path.elf_vaddr))
			flow = ARM64_COMPUTED_JUMP;
		if (flow == ARM64_RETURN)
			path.sp.offset += bytes_pushed_for_loader(search->file, path.elf_vaddr);
		if (flow == ARM64_RETURN || pushes_link(word) ||
		    (flow == ARM64_COMPUTED_JUMP && has_loaded_link))
			return conclude(&path, rule);
		if (flow == ARM64_BRANCH || flow == ARM64_JUMP)
			branch(search, &path, path.elf_vaddr + (uint64_t)distance,
			       flow == ARM64_JUMP);
		search->may_return |= flow == ARM64_COMPUTED_JUMP;
		if (flow == ARM64_JUMP || flow == ARM64_COMPUTED_JUMP || flow == ARM64_STOP)
			break;
		if (flow == ARM64_CALL) {
			set_reg(&path, ARCH_REG_LR, nowhere);
			path.constant_reg = RULE_NO_REG;
		} else if (flow == ARM64_NEXT) {
			run(&path, word);
		}
	}
	return false;
}

struct unwind_rule arm64_paths_rule(const struct elf_file *file, uint64_t elf_vaddr, bool is_return)
{
	struct path start = { .sp = { BASE_SP, 0 },
			      .fp = { BASE_FP, 0 },
			      .constant_reg = RULE_NO_REG };
	struct unwind_rule rule;
	struct search search;

	for (size_t i = 0; i < KEPT_COUNT; i++)
		start.kept[i].source.base = BASE_ITSELF;
	if (is_return)
		set_reg(&start, ARCH_REG_LR, nowhere);
	search.file = file;
	search.instructions_left = INSTRUCTIONS_MAX;
	search.may_return = false;
	search.target_count = search.waiting_count = 0;
	branch(&search, &start, elf_vaddr, true);
	while (search.waiting_count)
		if (follow(&search, search.waiting[--search.waiting_count], &rule))
			return rule;
	search.may_return |= !search.instructions_left;
	/* As for generated code, the step tells a frame that is half made by its instruction. */
	return rule_of_kind(RULE_FRAME_POINTER, RULE_GUESSED | RULE_GENERATED |
							(search.may_return ? 0 : RULE_NO_RETURN));
}

#endif

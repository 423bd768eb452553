#include "unwind/x86/paths.h"

#include "unwind/x86/instruction.h"

#ifdef ARCH_X86_64

#define INSTRUCTIONS_MAX 4096
#define BRANCHES_MAX 128
#define ENTRY_INSTRUCTIONS_MAX 32
#define NO_CALL INT64_MIN

/* A register's value: what `reg` held at the start, plus `offset`. */
struct value {
	uint8_t reg; /* X86_RSP, X86_RBP, or X86_NO_REG if it is not known */
	int64_t offset;
};

struct path {
	uint64_t elf_vaddr;
	struct value sp, fp;
	int64_t highest_call;	 /* the stack pointer's offset there */
	uint32_t pushed;	 /* a bit for each saved register that this path pushed */
	bool is_in_epilogue;	 /* it has popped one */
	struct saved_regs saved; /* as offsets like the stack pointer's */
};

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_UNKNOWN, /* a jump to a computed address */
	FLOW_STOP,
};

struct search {
	const struct elf_file *file;
	unsigned int instructions_left;
	bool may_return;
	uint64_t targets[BRANCHES_MAX];
	struct path waiting[BRANCHES_MAX];
	size_t target_count, waiting_count;
};

static enum flow flow_of(const struct x86_instruction *instruction)
{
	uint16_t op = instruction->opcode;

	if (op == 0xe8 || (op == 0xff && (instruction->reg & 7) == 2))
		return FLOW_CALL;
	if ((op & 0xfff0) == 0x70 || (op & 0xfff0) == (X86_TWO_BYTE | 0x80) ||
	    (op & 0xfffc) == 0xe0)
		return FLOW_BRANCH;
	if (op == 0xe9 || op == 0xeb)
		return FLOW_JUMP;
	if (op == 0xc3 || op == 0xc2)
		return FLOW_RETURN;
	/* A jump through the global offset table is a tail call, as in a PLT entry. */
	if (op == 0xff && (instruction->reg & 7) == 4)
		return instruction->base == X86_RIP ? FLOW_RETURN : FLOW_UNKNOWN;
	/* hlt, int3, ud2 */
	return op == 0xf4 || op == 0xcc || op == (X86_TWO_BYTE | 0x0b) ? FLOW_STOP : FLOW_NEXT;
}

static uint32_t saved_index(uint8_t reg)
{
	if (reg == X86_RBP)
		return ARCH_SAVED_FP;
	return reg == X86_RBX || (reg >= 12 && reg < 16) ? arch_saved_index(reg) : ARCH_SAVED_COUNT;
}

static void push(struct path *path, uint8_t reg)
{
	uint32_t index = saved_index(reg);

	path->sp.offset -= 8;
	if (index < ARCH_SAVED_COUNT)
		path->pushed |= 1U << index;
}

static void pop(struct path *path, uint8_t reg)
{
	uint32_t index = saved_index(reg);

	if (index < ARCH_SAVED_COUNT && !(path->pushed & 1U << index))
		path->saved.offsets[index] = path->sp.offset;
	path->is_in_epilogue |= index < ARCH_SAVED_COUNT;
	path->pushed &= ~(1U << index);
	path->sp.offset += 8;
	if (reg == X86_RSP)
		path->sp.reg = X86_NO_REG;
	if (reg == X86_RBP)
		path->fp.reg = X86_NO_REG;
}

/* Sets `to` to `from + offset`. Only the stack and frame pointers are followed. */
static void assign(struct path *path, uint8_t to, uint8_t from, int64_t offset)
{
	struct value value = { X86_NO_REG, 0 };

	if (from == X86_RSP || from == X86_RBP)
		value = from == X86_RSP ? path->sp : path->fp;
	value.offset += offset;
	if (to == X86_RSP || to == X86_RBP)
		*(to == X86_RSP ? &path->sp : &path->fp) = value;
}

static void run_move(struct path *path, const struct x86_instruction *instruction)
{
	uint8_t reg = instruction->reg, rm = instruction->rm, action = reg & 7;
	uint16_t op = instruction->opcode;
	bool is_wide = instruction->is_wide;

	if (op == 0x89) {
		assign(path, rm, is_wide ? reg : X86_NO_REG, 0);
	} else if (op == 0x8b) {
		assign(path, reg, is_wide ? rm : X86_NO_REG, 0);
	} else if (op == 0x8d) {
		assign(path, reg, is_wide ? instruction->base : X86_NO_REG,
		       instruction->displacement);
	} else if ((op == 0x81 || op == 0x83) && action != 7) {
		/* With a constant. Action 0 adds, 5 subtracts, and 7 only compares. */
		assign(path, rm, is_wide && (action == 0 || action == 5) ? rm : X86_NO_REG,
		       action ? -instruction->immediate : instruction->immediate);
	} else if (op < 0x38 && (op & 5) == 1) { /* arithmetic between registers */
		assign(path, op & 2 ? reg : rm, X86_NO_REG, 0);
	} else if (op == 0x87) {
		assign(path, reg, X86_NO_REG, 0);
		assign(path, rm, X86_NO_REG, 0);
	}
}

static void run(struct path *path, const struct x86_instruction *instruction)
{
	uint16_t op = instruction->opcode;

	if ((op & 0xfff8) == 0x50) {
		push(path, instruction->opcode_reg);
	} else if ((op & 0xfff8) == 0x58) {
		pop(path, instruction->opcode_reg);
	} else if (op == 0x68 || op == 0x6a || op == 0x9c ||
		   (op == 0xff && (instruction->reg & 7) == 6)) {
		push(path, X86_NO_REG);
	} else if (op == 0x8f || op == 0x9d) {
		pop(path, X86_NO_REG);
	} else if (op == 0xc9) { /* leave */
		path->sp = path->fp;
		pop(path, X86_RBP);
	} else {
		run_move(path, instruction);
	}
}

/* `offset` is where the return address lies. */
static bool conclude(const struct path *path, int64_t offset, struct unwind_rule *rule)
{
	struct saved_regs saved = path->saved;

	/* Past a call that never returns lies the next function, which seems to have no frame. */
	if (path->sp.reg == X86_NO_REG || offset < 0 || offset % 8 || !fits_rule(offset + 8) ||
	    (path->sp.reg == X86_RSP && offset <= path->highest_call))
		return false;
	for (size_t i = 0; i < ARCH_SAVED_COUNT; i++)
		if (saved.offsets[i] != SAVED_SAME)
			saved.offsets[i] -= offset + 8;
	*rule = rule_of_frame(path->sp.reg == X86_RSP ? ARCH_REG_SP : ARCH_REG_FP,
			      (int32_t)offset + 8, RULE_GUESSED);
	rule_set_saved(rule, &saved, 8);
	return true;
}

static void branch(struct search *search, const struct path *path, uint64_t target)
{
	for (size_t i = 0; i < search->target_count; i++)
		if (search->targets[i] == target)
			return;
	if (search->target_count == BRANCHES_MAX) {
		search->may_return = true;
		return;
	}
	search->targets[search->target_count++] = target;
	search->waiting[search->waiting_count] = *path;
	search->waiting[search->waiting_count++].elf_vaddr = target;
}

/* The first entry of a PLT goes to the loader with two words pushed; the second by push N(%rip). */
static int64_t bytes_pushed_for_loader(const struct elf_file *file, uint64_t jump_end)
{
	struct cursor code = elf_file_at_vaddr(file, jump_end - 12);

	return cursor_u16(&code) == 0x35ff ? 16 : 0;
}

static bool follow(struct search *search, struct path path, struct unwind_rule *rule)
{
	struct cursor code = elf_file_at_vaddr(search->file, path.elf_vaddr);
	struct x86_instruction instruction;

	while (search->instructions_left && x86_instruction_read(&code, &instruction)) {
		enum flow flow = flow_of(&instruction);

		search->instructions_left--;
		if (flow == FLOW_RETURN && instruction.base == X86_RIP)
			path.sp.offset +=
				bytes_pushed_for_loader(search->file, path.elf_vaddr + code.pos);
		if (flow == FLOW_RETURN || (flow == FLOW_UNKNOWN && path.is_in_epilogue))
			return conclude(&path, path.sp.offset, rule);
		if (flow == FLOW_BRANCH || flow == FLOW_JUMP)
			branch(search, &path,
			       path.elf_vaddr + code.pos + (uint64_t)instruction.immediate);
		search->may_return |= flow == FLOW_UNKNOWN;
		if (flow == FLOW_JUMP || flow == FLOW_UNKNOWN || flow == FLOW_STOP)
			break;
		if (flow == FLOW_CALL)
			path.highest_call = MAX(path.highest_call, path.sp.offset);
		run(&path, &instruction);
		/* It has left a frame record. V8 goes on to move the return address about. */
		if (path.sp.reg == X86_RBP && path.saved.offsets[ARCH_SAVED_FP] == 0)
			return conclude(&path, 8, rule);
	}
	return false;
}

/* Whether this is a computed jump right after the pop of a saved register: a tail call. */
static bool ends_epilogue(const struct elf_file *file, uint64_t elf_vaddr)
{
	struct cursor code = elf_file_at_vaddr(file, elf_vaddr - 1);
	struct x86_instruction instruction;
	uint8_t before = cursor_u8(&code);

	return before >= 0x5b && before <= 0x5f && x86_instruction_read(&code, &instruction) &&
	       flow_of(&instruction) == FLOW_UNKNOWN;
}

struct unwind_rule x86_paths_rule(const struct elf_file *file, uint64_t elf_vaddr, bool is_return)
{
	const struct path start = { .sp = { X86_RSP, 0 },
				    .fp = { X86_RBP, 0 },
				    .highest_call = is_return ? 0 : NO_CALL,
				    .is_in_epilogue = ends_epilogue(file, elf_vaddr),
				    .saved = saved_regs_all(SAVED_SAME) };
	struct unwind_rule rule;
	struct search search;

	search.file = file;
	search.instructions_left = INSTRUCTIONS_MAX;
	search.may_return = false;
	search.target_count = search.waiting_count = 0;
	branch(&search, &start, elf_vaddr);
	while (search.waiting_count)
		if (follow(&search, search.waiting[--search.waiting_count], &rule))
			return rule;
	search.may_return |= !search.instructions_left;
	return rule_of_kind(RULE_FRAME_POINTER,
			    RULE_GUESSED | (search.may_return ? 0 : RULE_NO_RETURN));
}

uint64_t x86_paths_entry_end(const struct elf_file *file)
{
	struct cursor code = elf_file_at_vaddr(file, file->header.e_entry);
	struct x86_instruction instruction;
	size_t last_call_end = 0;

	for (int i = 0; i < ENTRY_INSTRUCTIONS_MAX && x86_instruction_read(&code, &instruction);
	     i++) {
		enum flow flow = flow_of(&instruction);

		if (flow == FLOW_CALL)
			last_call_end = code.pos;
		/* Its last call never returned, and this is the next function. */
		if (flow == FLOW_BRANCH || instruction.opcode == 0xc3)
			break;
		if (flow != FLOW_NEXT && flow != FLOW_CALL)
			return last_call_end ? file->header.e_entry + code.pos : 0;
	}
	return last_call_end ? file->header.e_entry + last_call_end : 0;
}

#endif

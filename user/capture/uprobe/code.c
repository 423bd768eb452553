#include "capture/uprobe/code.h"

#include "object/fde_table.h"
#include "symbols/elf/plt.h"
#include "symbols/elf/symbol_section.h"
#include "unwind/arm64/instruction.h"
#include "unwind/x86/instruction.h"

#define ENTRY_INSTRUCTIONS_MAX 16
#define X86_RSI 6
#define X86_RDI 7
#define X86_ENDBR64 0xfa1e0ff3
#define ARM64_RET_MASK 0xfffffc1f
#define ARM64_RET 0xd65f0000

#define GO_CHECK_INSTRUCTIONS_MAX 8
#define X86_GO_CMP_RSP 0x10663b49
#define X86_GO_CMP_R12 0x10663b4d
#define ARM64_GO_LOAD_LIMIT 0xf9400b90
#define ARM64_BRANCH_IF_MASK 0xff00001f
#define ARM64_BRANCH_IF_LS 0x54000009

enum flow {
	FLOW_NEXT,
	FLOW_JUMP, /* perhaps on a condition */
	FLOW_COMPUTED_JUMP,
	FLOW_RETURN,
	FLOW_INVALID,
};

struct search {
	const struct elf_file *file;
	struct fde_table *fdes;
	plt_stub_vec stubs;
	VEC(struct code_range) functions; /* to be read in turn */
	code_addr_vec *exits;
	bool is_whole;
	struct code_range watched;
	bool may_enter_watched; /* a jump leads there, or may */
};

bool code_is_executable(const struct elf_file *file, uint64_t elf_vaddr)
{
	vec_for_each(segment, &file->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    elf_vaddr - segment->p_vaddr < segment->p_filesz)
			return true;
	}
	return false;
}

uint64_t code_skip_landing_pad(const struct elf_file *file, uint64_t elf_vaddr)
{
	struct cursor code = elf_file_at_vaddr(file, elf_vaddr);

	return file->header.e_machine == EM_X86_64 && cursor_u32(&code) == X86_ENDBR64
		       ? elf_vaddr + sizeof(uint32_t)
		       : elf_vaddr;
}

/* The check compares with the goroutine's limit, at 16(R14), and then jumps if below or equal. */
static uint64_t x86_go_check_bytes(struct cursor code)
{
	const size_t start = code.pos;
	struct x86_instruction x86;
	bool has_compared = false;

	for (int i = 0; i < GO_CHECK_INSTRUCTIONS_MAX; i++) {
		struct cursor bytes = code;
		const uint32_t first = cursor_u32(&bytes);

		if (!x86_instruction_read(&code, &x86))
			break;
		if (has_compared && (x86.opcode == 0x76 || x86.opcode == X86_TWO_BYTE + 0x86))
			return code.pos - start;
		has_compared = first == X86_GO_CMP_RSP || first == X86_GO_CMP_R12;
	}
	return 0;
}

/* It loads the limit from 16(R28), and ends in the first B.LS. */
static uint64_t arm64_go_check_bytes(struct cursor code)
{
	if (cursor_u32(&code) != ARM64_GO_LOAD_LIMIT)
		return 0;
	for (uint64_t count = 2; count <= GO_CHECK_INSTRUCTIONS_MAX; count++) {
		if ((cursor_u32(&code) & ARM64_BRANCH_IF_MASK) == ARM64_BRANCH_IF_LS)
			return count * sizeof(uint32_t);
	}
	return 0;
}

uint64_t code_skip_go_stack_check(const struct elf_file *file, uint64_t elf_vaddr)
{
	const struct cursor code = elf_file_at_vaddr(file, elf_vaddr);

	return elf_vaddr + (file->header.e_machine == EM_AARCH64 ? arm64_go_check_bytes(code)
								 : x86_go_check_bytes(code));
}

static bool x86_is_jump(uint16_t opcode)
{
	return opcode == 0xe9 || opcode == 0xeb || (opcode & ~0xf) == 0x70 ||
	       (opcode & ~0xf) == X86_TWO_BYTE + 0x80;
}

enum uprobe_trap code_trap_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	struct cursor code = elf_file_at_vaddr(file, elf_vaddr);
	struct x86_instruction x86;
	bool is_emulated;
	int64_t distance;

	if (file->header.e_machine == EM_AARCH64)
		is_emulated = arm64_flow_of(cursor_u32(&code), &distance) != ARM64_NEXT;
	else /* a jump, a call, a push or a nop */
		is_emulated = x86_instruction_read(&code, &x86) &&
			      (x86_is_jump(x86.opcode) || x86.opcode == 0xe8 ||
			       (x86.opcode & ~7) == 0x50 || x86.opcode == 0x90);
	return is_emulated ? UPROBE_TRAP_EMULATED : UPROBE_TRAP_STEPPED;
}

/* Both move `code` past one instruction. A jump's `distance` counts from the next one. */
static enum flow read_x86(struct cursor *code, int64_t *distance)
{
	struct x86_instruction instruction;

	if (!x86_instruction_read(code, &instruction))
		return FLOW_INVALID;
	*distance = instruction.immediate;
	if (x86_is_jump(instruction.opcode))
		return FLOW_JUMP;
	if (instruction.opcode == 0xff && (instruction.reg & 7) == 4)
		return FLOW_COMPUTED_JUMP;
	return instruction.opcode == 0xc3 ? FLOW_RETURN : FLOW_NEXT;
}

static enum flow read_arm64(struct cursor *code, int64_t *distance)
{
	const uint32_t word = cursor_u32(code);
	const enum arm64_flow flow = arm64_flow_of(word, distance);

	if (code->failed)
		return FLOW_INVALID;
	if (flow == ARM64_BRANCH || flow == ARM64_JUMP) {
		*distance -= (int64_t)sizeof(word);
		return FLOW_JUMP;
	}
	if ((word & ARM64_RET_MASK) == ARM64_RET)
		return FLOW_RETURN;
	return flow == ARM64_RETURN || flow == ARM64_COMPUTED_JUMP ? FLOW_COMPUTED_JUMP : FLOW_NEXT;
}

/* A library calls its own exported functions through stubs. 0 for a stub that leads elsewhere. */
static uint64_t past_stub(const struct search *search, uint64_t elf_vaddr)
{
	const size_t after = vec_upper_bound(&search->stubs, start, elf_vaddr);
	const struct plt_stub *stub = after ? &search->stubs.items[after - 1] : NULL;
	struct symbol_section table;

	if (!stub || elf_vaddr >= stub->end)
		return elf_vaddr;
	if (!stub->name || !symbol_section_find(search->file, SHT_DYNSYM, &table))
		return 0;
	for (uint32_t i = 1; i < table.count; i++) {
		const GElf_Sym symbol = symbol_section_get(&table, i);

		if (symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
		    !strcmp(symbol_section_name(&table, &symbol), stub->name))
			return symbol.st_value;
	}
	return 0;
}

static int add_function(struct search *search, uint64_t elf_vaddr)
{
	struct fde fde;
	int ret;

	elf_vaddr = past_stub(search, elf_vaddr);
	vec_for_each(known, &search->functions) {
		if (elf_vaddr >= known->start && elf_vaddr < known->end)
			return 0;
	}
	ret = elf_vaddr ? fde_table_find(search->fdes, elf_vaddr, &fde) : -ENOENT;
	if (!ret && search->functions.len < CODE_FUNCTIONS_MAX)
		return vec_push(&search->functions, (struct code_range){ fde.start, fde.end });
	search->is_whole = false;
	return ret == -ENOMEM ? ret : 0;
}

static int read_function(struct search *search, struct code_range function)
{
	const bool is_x86 = search->file->header.e_machine == EM_X86_64;
	const size_t exits_before = search->exits->len;
	struct cursor rest = elf_file_at_vaddr(search->file, function.start);
	struct cursor code = cursor_take(&rest, function.end - function.start);
	bool is_valid = !code.failed;
	int ret = 0;

	while (!ret && is_valid && cursor_left(&code)) {
		const uint64_t elf_vaddr = function.end - cursor_left(&code);
		int64_t distance = 0;
		const enum flow flow = (is_x86 ? read_x86 : read_arm64)(&code, &distance);
		const uint64_t target = function.end - cursor_left(&code) + (uint64_t)distance;

		is_valid = flow != FLOW_INVALID;
		if (flow == FLOW_JUMP)
			search->may_enter_watched |=
				target >= search->watched.start && target < search->watched.end;
		else if (flow == FLOW_COMPUTED_JUMP || !is_valid)
			search->may_enter_watched |=
				function.start == search->functions.items[0].start;
		if (flow == FLOW_JUMP)
			ret = add_function(search, target);
		else if (flow == FLOW_RETURN && search->exits->len < CODE_EXITS_MAX)
			ret = vec_push(search->exits, elf_vaddr);
		else if (flow != FLOW_NEXT)
			search->is_whole = false;
	}
	if (!is_valid) {
		search->exits->len = exits_before;
		search->is_whole = false;
	}
	return ret;
}

static int run_search(struct search *search, uint64_t elf_vaddr)
{
	int ret = fde_table_open(search->file, &search->fdes);

	ret = ret ?: plt_read(search->file, &search->stubs);
	ret = ret ?: add_function(search, elf_vaddr);
	search->may_enter_watched = !search->functions.len;
	for (size_t i = 0; !ret && i < search->functions.len; i++)
		ret = read_function(search, search->functions.items[i]);
	fde_table_closep(&search->fdes);
	vec_free(&search->stubs);
	vec_free(&search->functions);
	return ret;
}

int code_find_exits(const struct elf_file *file, uint64_t elf_vaddr, code_addr_vec *exits,
		    bool *is_whole)
{
	struct search search = { .file = file, .exits = exits, .is_whole = true };
	int ret;

	*is_whole = false;
	if (file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64)
		return 0;
	ret = run_search(&search, elf_vaddr);
	*is_whole = search.is_whole;
	return ret;
}

#define ONLY_FLAGS X86_RIP

/* The one register that an instruction changes, ONLY_FLAGS, or X86_NO_REG if that is not known. */
static uint8_t x86_destination(const struct x86_instruction *instruction)
{
	const bool is_compare = (instruction->reg & 7) == 7;

	switch (instruction->opcode) {
	case 0x38 ... 0x3d: /* cmp */
	case 0x84 ... 0x85: /* test */
		return ONLY_FLAGS;
	case 0x80: /* arithmetic with an immediate, on a byte and on more */
		return is_compare ? ONLY_FLAGS : X86_NO_REG;
	case 0x81:
	case 0x83:
		return is_compare ? ONLY_FLAGS : instruction->rm;
	case 0x25: /* and */
		return X86_RAX;
	case 0x01: /* add, and, xor, mov and shifts, to the second operand */
	case 0x21:
	case 0x31:
	case 0x89:
	case 0xc1:
		return instruction->rm;
	case 0x03: /* add, mov, lea and movzx, to the first */
	case 0x8b:
	case 0x8d:
	case X86_TWO_BYTE + 0xb6:
		return instruction->reg;
	default:
		return X86_NO_REG;
	}
}

/* Whether it leaves memory, the stack pointer and the first `arguments` as they are. */
static bool x86_keeps_arguments(const struct x86_instruction *instruction, unsigned int arguments)
{
	static const uint8_t in_order[] = { X86_RDI, X86_RSI, X86_RDX, X86_RCX };
	const uint8_t reg = x86_destination(instruction);

	for (size_t i = arguments; i < ARRAY_SIZE(in_order); i++) {
		if (reg == in_order[i])
			return true;
	}
	return reg == ONLY_FLAGS || reg == X86_RAX || (reg >= 8 && reg <= X86_R11);
}

uint64_t code_find_cheap_entry(const struct elf_file *file, uint64_t elf_vaddr,
			       unsigned int arguments)
{
	code_addr_vec exits auto_vec = { 0 };
	struct search search = { .file = file, .exits = &exits };
	const uint64_t first = code_skip_landing_pad(file, elf_vaddr);
	uint64_t addr = first;

	if (file->header.e_machine != EM_X86_64)
		return elf_vaddr;
	for (size_t i = 0; code_trap_at(file, addr) == UPROBE_TRAP_STEPPED; i++) {
		struct cursor code = elf_file_at_vaddr(file, addr);
		const size_t left = cursor_left(&code);
		struct x86_instruction instruction;

		if (i == ENTRY_INSTRUCTIONS_MAX || !x86_instruction_read(&code, &instruction) ||
		    !x86_keeps_arguments(&instruction, arguments))
			return elf_vaddr;
		addr += left - cursor_left(&code);
	}
	search.watched = (struct code_range){ first + 1, addr + 1 };
	return addr == first || run_search(&search, elf_vaddr) || search.may_enter_watched
		       ? elf_vaddr
		       : addr;
}

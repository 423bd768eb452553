/* What the instructions of x86-64 do to a path (unwind/code/path.h). */
#include "unwind/machine.h"

#ifdef ARCH_X86_64

#include "unwind/x86/instruction.h"

#define CALLEE_INSTRUCTIONS_MAX 128
#define PROLOGUE_DISTANCE_MAX 8192
#define PROLOGUE_BYTES_MAX 24 /* compilers put other work between the push and the move */

/*
 * Which operand each opcode overwrites with a result that is not followed: `r` ModRM's register,
 * `m` its other operand, `a` rax, `d` rdx, `o` the register in the opcode. Writes of single bytes
 * are left out, since no way out of a function depends on one.
 */
/* clang-format off */
static const char one_byte_results[] =
	".m.r.a...m.r.a.." ".m.r.a...m.r.a.." ".m.r.a...m.r.a.." ".m.r.a.........."
	"................" "................" "...r.....r.r...." "................"
	"................" "........ad......" ".a...........a.." "........oooooooo"
	".m.............." ".m.m............" "................" "................";
static const char two_byte_results[] =
	"................" "................" "............rr.." "................"
	"rrrrrrrrrrrrrrrr" "r..............." "................" "..............m."
	"................" "................" "....mm......mm.r" ".m....rrr...rrrr"
	".r...r..oooooooo" ".......r........" "................" "................";
/* clang-format on */

static uint32_t reg_of(uint8_t x86_reg)
{
	static const uint8_t first[] = { 0, 2, 1, 3, ARCH_REG_SP, ARCH_REG_FP, 4, 5 };

	return x86_reg < ARRAY_SIZE(first) ? first[x86_reg] : x86_reg < 16 ? x86_reg : RULE_NO_REG;
}

static struct path_value get(const struct path *path, uint8_t x86_reg)
{
	return path_get(path, reg_of(x86_reg));
}

static struct path_value address_of(const struct path *path, const struct x86_instruction *in)
{
	return value_plus(get(path, in->base), in->displacement);
}

/* ModRM's other operand: a register, or a word of memory. */
static struct path_value read_operand(const struct path *path, const struct x86_instruction *in)
{
	return in->rm != X86_NO_REG ? get(path, in->rm) : path_load(path, address_of(path, in));
}

static void write_operand(struct path *path, const struct x86_instruction *in,
			  struct path_value value)
{
	if (in->rm != X86_NO_REG)
		path_set(path, reg_of(in->rm), value);
	else if (in->is_wide)
		path_store(path, address_of(path, in), value);
}

static struct path_value if_wide(const struct x86_instruction *in, struct path_value value)
{
	return in->is_wide ? value : value_of(VALUE_UNKNOWN, 0);
}

static void push(struct path *path, struct path_value value)
{
	path_set(path, ARCH_REG_SP, value_plus(get(path, X86_RSP), -8));
	path_store(path, get(path, X86_RSP), value);
}

static struct path_value pop(struct path *path)
{
	const struct path_value value = path_load(path, get(path, X86_RSP));

	path_set(path, ARCH_REG_SP, value_plus(get(path, X86_RSP), 8));
	return value;
}

static void forget_result(struct path *path, const struct x86_instruction *in)
{
	const char *results = in->opcode < X86_TWO_BYTE ? one_byte_results : two_byte_results;
	const char result = in->opcode == X86_VECTOR ? '.' : results[in->opcode & 0xff];

	if (result == 'r')
		path_forget(path, reg_of(in->reg));
	else if (result == 'm')
		write_operand(path, in, value_of(VALUE_UNKNOWN, 0));
	else if (result == 'o')
		path_forget(path, reg_of(in->opcode_reg));
	else if (result != '.')
		path_forget(path, reg_of(result == 'a' ? X86_RAX : X86_RDX));
}

/* With a constant. Action 0 adds, 5 subtracts, and 7 only compares. */
static void run_arithmetic(struct path *path, const struct x86_instruction *in)
{
	const uint8_t action = in->reg & 7;
	struct path_value result = value_of(VALUE_UNKNOWN, 0);

	if (action == 0 || action == 5)
		result =
			value_plus(read_operand(path, in), action ? -in->immediate : in->immediate);
	/* Adding or oring zero to the stack is a fence or a probe. */
	if (action != 7 && (in->immediate || action > 1))
		write_operand(path, in, if_wide(in, result));
}

static void run_move(struct path *path, const struct x86_instruction *in)
{
	const struct path_value unknown = value_of(VALUE_UNKNOWN, 0), reg = get(path, in->reg);
	const uint8_t action = in->reg & 7;

	switch (in->opcode) {
	case 0x89:
		return write_operand(path, in, if_wide(in, reg));
	case 0x8b:
		return path_set(path, reg_of(in->reg), if_wide(in, read_operand(path, in)));
	case 0x8d:
		return path_set(path, reg_of(in->reg), if_wide(in, address_of(path, in)));
	case 0x87: /* xchg */
		path->sp_copy_life += in->reg == X86_RSP || in->rm == X86_RSP;
		path_set(path, reg_of(in->reg), if_wide(in, read_operand(path, in)));
		return write_operand(path, in, if_wide(in, reg));
	case 0x81:
	case 0x83:
		return run_arithmetic(path, in);
	case 0xc7:
		return write_operand(path, in, unknown);
	case 0xf7: /* not and neg */
	case 0xff: /* inc and dec */
		if (action / 2 == (in->opcode == 0xf7))
			write_operand(path, in, unknown);
		return;
	case X86_TWO_BYTE | 0x05: /* syscall */
		path_forget(path, reg_of(X86_RAX));
		path_forget(path, reg_of(X86_RCX));
		return path_forget(path, reg_of(X86_R11));
	default:
		return forget_result(path, in);
	}
}

static void run_data(struct path *path, const struct x86_instruction *in)
{
	const uint16_t op = in->opcode;

	if ((op & 0xfff8) == 0x50) {
		push(path, get(path, in->opcode_reg));
	} else if ((op & 0xfff8) == 0x58) {
		path_set(path, reg_of(in->opcode_reg), pop(path));
	} else if (op == 0xff && (in->reg & 7) == 6) {
		push(path, read_operand(path, in));
	} else if (op == 0x68 || op == 0x6a || op == 0x9c) {
		push(path, value_of(VALUE_UNKNOWN, 0));
	} else if (op == 0x8f) {
		const struct path_value value = pop(path);
		struct x86_instruction wide = *in;

		wide.is_wide = true;
		write_operand(path, &wide, value);
	} else if ((op & 0xfff8) == 0x90 && in->opcode_reg != X86_RAX) { /* xchg with rax */
		run_move(path, &(struct x86_instruction){ .opcode = 0x87,
							  .is_wide = in->is_wide,
							  .reg = X86_RAX,
							  .rm = in->opcode_reg });
	} else if (op == 0x9d) {
		pop(path);
	} else if (op == 0xc9) { /* leave */
		path_set(path, ARCH_REG_SP, get(path, X86_RBP));
		path_set(path, ARCH_REG_FP, pop(path));
	} else if (op == 0xc8) { /* enter */
		push(path, get(path, X86_RBP));
		path_set(path, ARCH_REG_FP, get(path, X86_RSP));
		path_set(path, ARCH_REG_SP,
			 value_plus(get(path, X86_RSP), -(in->immediate & 0xffff)));
	} else {
		run_move(path, in);
	}
}

/* For a return address that lies `offset` above the stack pointer. */
static struct path_exit exit_at(const struct path *path, int64_t offset, int64_t popped_bytes)
{
	const struct path_value slot = value_plus(get(path, X86_RSP), offset);

	return (struct path_exit){ path_load(path, slot), value_plus(slot, 8 + popped_bytes) };
}

/* The first entry of a PLT goes to the loader with two words pushed; the second by push N(%rip). */
static int64_t bytes_pushed_for_loader(const struct code_source *source, uint64_t jump_start)
{
	struct cursor code;

	if (!source->file)
		return 0;
	code = code_source_at(source, jump_start - 6);
	return cursor_u16(&code) == 0x35ff ? 16 : 0;
}

static bool sets_frame_pointer(const struct x86_instruction *in)
{
	return in->is_wide && ((in->opcode == 0x89 && in->reg == X86_RSP && in->rm == X86_RBP) ||
			       (in->opcode == 0x8b && in->reg == X86_RBP && in->rm == X86_RSP));
}

static enum flow_kind flow_of(const struct x86_instruction *in)
{
	const uint16_t op = in->opcode;

	if (op == 0xe8 || (op == 0xff && (in->reg & 7) == 2))
		return FLOW_CALL;
	if ((op & 0xfff0) == 0x70 || (op & 0xfff0) == (X86_TWO_BYTE | 0x80) ||
	    (op & 0xfffc) == 0xe0)
		return FLOW_BRANCH;
	if (op == 0xe9 || op == 0xeb)
		return FLOW_JUMP;
	if (op == 0xc3 || op == 0xc2)
		return FLOW_RETURN;
	if (op == 0xff && (in->reg & 7) == 4)
		return in->base == X86_RIP ? FLOW_TAIL_CALL : FLOW_COMPUTED;
	/* Two zeros are memory that holds no code yet. Then hlt, int3, ud2 and ud1. */
	if ((!op && !in->reg && in->base == X86_RAX) || op == 0xf4 || op == 0xcc ||
	    op == (X86_TWO_BYTE | 0x0b) || op == (X86_TWO_BYTE | 0xb9))
		return FLOW_STOP;
	return sets_frame_pointer(in) ? FLOW_PROLOGUE : FLOW_NEXT;
}

/* A function that ends in `ret $N` takes its arguments off the stack. Only a short one is seen to.
 */
static int64_t bytes_popped_by(const struct code_source *source, uint64_t callee)
{
	struct cursor code = code_source_at(source, callee);
	struct x86_instruction in;

	for (int i = 0; i < CALLEE_INSTRUCTIONS_MAX && x86_instruction_read(&code, &in); i++) {
		const enum flow_kind kind = flow_of(&in);

		if (kind == FLOW_RETURN)
			return (uint16_t)in.immediate;
		if (kind != FLOW_NEXT && kind != FLOW_BRANCH && kind != FLOW_PROLOGUE)
			break;
	}
	return 0;
}

void machine_run(const struct code_source *source, struct cursor *code, struct path *path,
		 struct flow *flow)
{
	const uint64_t start = path->addr, start_pos = code->pos;
	struct x86_instruction in;

	flow->kind = FLOW_STOP;
	if (!x86_instruction_read(code, &in))
		return;
	path->addr += code->pos - start_pos;
	flow->kind = flow_of(&in);
	flow->target = path->addr + (uint64_t)in.immediate;
	switch (flow->kind) {
	case FLOW_CALL:
		/* Assembly knows which registers its own callees keep, so the others stay. */
		if (in.opcode == 0xe8 && in.immediate && (path->has_grown || !path->has_called))
			path_set(path, ARCH_REG_SP,
				 value_plus(get(path, X86_RSP),
					    bytes_popped_by(source, flow->target)));
		if (in.opcode != 0xe8 || in.immediate)
			return path_forget(path, reg_of(X86_RAX));
		flow->kind = FLOW_NEXT; /* a call of the next instruction only pushes its address */
		return push(path, value_of(VALUE_UNKNOWN, 0));
	case FLOW_RETURN:
		flow->exit = exit_at(path, 0, (uint16_t)in.immediate);
		return;
	case FLOW_TAIL_CALL:
		flow->exit = exit_at(path, bytes_pushed_for_loader(source, start), 0);
		return;
	case FLOW_COMPUTED:
		flow->exit = exit_at(path, 0, 0);
		flow->destination = read_operand(path, &in);
		return;
	case FLOW_PROLOGUE:
		flow->exit = exit_at(path, 8, 0);
		flow->destination = path_load(path, get(path, X86_RSP));
		return run_data(path, &in);
	case FLOW_NEXT:
		return run_data(path, &in);
	default:
		return;
	}
}

/* Bytes cannot be split backwards for sure, so this only makes candidates that are tried later. */
void machine_look_behind(const struct code_source *source, struct path *path)
{
	uint8_t before[12];

	code_source_before(source, path->addr, before, sizeof(before));
	for (size_t at = 0; at < sizeof(before); at++) {
		struct cursor code = cursor_over(before + at, sizeof(before) - at);
		struct x86_instruction in;
		bool is_last;

		if (!x86_instruction_read(&code, &in))
			continue;
		is_last = !cursor_left(&code);
		if (in.is_wide && in.opcode == 0x89 && in.reg == X86_RSP && is_last)
			path->sp_copy_life = 2;
		if ((in.is_wide && (in.opcode == 0x8d || in.opcode == 0x8b) && in.reg == X86_RSP) ||
		    (in.is_wide && in.opcode == 0x83 && !in.reg && in.rm == X86_RSP) ||
		    ((in.opcode & 0xfff8) == 0x58 && is_last))
			path->has_released = true;
	}
}

uint64_t machine_find_prologue(const struct code_source *source, uint64_t addr)
{
	uint8_t bytes[64];

	for (uint64_t end = addr; addr - end < PROLOGUE_DISTANCE_MAX && end > sizeof(bytes);
	     end -= sizeof(bytes) - PROLOGUE_BYTES_MAX) {
		code_source_before(source, end, bytes, sizeof(bytes));
		for (size_t at = sizeof(bytes); at > PROLOGUE_BYTES_MAX; at--) {
			const uint8_t *move = bytes + at - 3;

			if ((!memcmp(move, "\x48\x89\xe5", 3) ||
			     !memcmp(move, "\x48\x8b\xec", 3)) &&
			    memchr(bytes + at - PROLOGUE_BYTES_MAX, 0x55, PROLOGUE_BYTES_MAX - 3))
				return end - sizeof(bytes) + at;
		}
	}
	return 0;
}

#endif

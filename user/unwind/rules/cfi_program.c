#include "unwind/rules/cfi_program.h"

#include <dwarf.h>
#include <sys/prctl.h>

#include "unwind/machine.h"
#include "unwind/rules/cfi_expression.h"

#define TRANSLATED_BYTES_MAX 1024
#define NOT_AN_OPERATION UINT16_MAX
#define DWARF_REG_VECTOR_WORDS 46 /* arm64's VG: the length of an SVE vector */

struct translation {
	struct cfi_program *program;
	uint8_t word_bytes;
	uint64_t elf_vaddr;
	bool used_address;
};

/* clang-format off */
#define OP(name, number) { .code = UNWIND_OP_##name, .operand = (number) }
#define SWAP OP(PICK, 1), OP(PICK, 1), OP(POKE, 2), OP(POKE, 0)
#define NEGATE OP(CONSTANT, -1), OP(MULTIPLY, 0)
#define INVERT OP(CONSTANT, 1), OP(XOR, 0)
#define AS(...) { ARRAY_SIZE(((struct unwind_op[]){ __VA_ARGS__ })), { __VA_ARGS__ } }

/* What each of DWARF's operations without an operand becomes. */
static const struct expansion {
	size_t count;
	struct unwind_op ops[6];
} expansions[] = {
	[DW_OP_deref] = AS(OP(LOAD, 0)),
	[DW_OP_dup] = AS(OP(PICK, 0)),
	[DW_OP_drop] = AS(OP(JUMP_IF, 0)),
	[DW_OP_over] = AS(OP(PICK, 1)),
	[DW_OP_swap] = AS(SWAP),
	[DW_OP_rot] = AS(OP(PICK, 2), OP(PICK, 2), OP(PICK, 2),
			 OP(POKE, 4), OP(POKE, 1), OP(POKE, 1)),
	[DW_OP_abs] = AS(OP(PICK, 0), OP(CONSTANT, 63), OP(SHIFT_SIGNED, 0),
			 OP(CONSTANT, 1), OP(OR, 0), OP(MULTIPLY, 0)),
	[DW_OP_and] = AS(OP(AND, 0)),
	[DW_OP_div] = AS(OP(DIVIDE, 0)),
	[DW_OP_minus] = AS(NEGATE, OP(ADD, 0)),
	[DW_OP_mod] = AS(OP(MODULO, 0)),
	[DW_OP_mul] = AS(OP(MULTIPLY, 0)),
	[DW_OP_neg] = AS(NEGATE),
	[DW_OP_not] = AS(OP(CONSTANT, -1), OP(XOR, 0)),
	[DW_OP_or] = AS(OP(OR, 0)),
	[DW_OP_plus] = AS(OP(ADD, 0)),
	[DW_OP_shl] = AS(OP(SHIFT_LEFT, 0)),
	[DW_OP_shr] = AS(OP(SHIFT_RIGHT, 0)),
	[DW_OP_shra] = AS(OP(SHIFT_SIGNED, 0)),
	[DW_OP_xor] = AS(OP(XOR, 0)),
	[DW_OP_eq] = AS(OP(EQUAL, 0)),
	[DW_OP_ge] = AS(OP(LESS, 0), INVERT),
	[DW_OP_gt] = AS(OP(PICK, 1), OP(LESS, 0), OP(POKE, 0)),
	[DW_OP_le] = AS(OP(PICK, 1), OP(LESS, 0), OP(POKE, 0), INVERT),
	[DW_OP_lt] = AS(OP(LESS, 0)),
	[DW_OP_ne] = AS(OP(EQUAL, 0), INVERT),
};
/* clang-format on */

static void emit(struct cfi_program *program, uint16_t code, uint16_t reg, int32_t operand)
{
	if (program->count < UNWIND_PROGRAM_OPS_MAX)
		program->ops[program->count] = (struct unwind_op){ code, reg, operand };
	program->count++;
}

static void emit_constant(struct cfi_program *program, uint64_t number)
{
	if ((int64_t)number == (int32_t)number)
		return emit(program, UNWIND_OP_CONSTANT, 0, (int32_t)number);
	emit(program, UNWIND_OP_CONSTANT, 0, (int32_t)(number >> 32));
	emit(program, UNWIND_OP_SHIFT_IN, 0, (int32_t)number);
}

static void emit_with(struct cfi_program *program, enum unwind_op_code code, uint64_t number)
{
	emit_constant(program, number);
	emit(program, code, 0, 0);
}

static bool emit_reg(struct cfi_program *program, uint8_t reg, int64_t offset)
{
	emit(program, UNWIND_OP_REG, reg, fits_rule(offset) ? (int32_t)offset : 0);
	if (!fits_rule(offset))
		emit_with(program, UNWIND_OP_ADD, (uint64_t)offset);
	return reg != RULE_NO_REG;
}

/* No sample holds it. Few programs change it from the host's default, which kprof has too. */
static bool translate_vector_words(struct translation *work, int64_t offset)
{
	const int length = prctl(PR_SVE_GET_VL, 0, 0, 0, 0);

	work->program->is_guessed = true;
	emit_constant(work->program,
		      (uint64_t)(length & PR_SVE_VL_LEN_MASK) / 8 + (uint64_t)offset);
	return length > 0;
}

static bool translate_reg(struct translation *work, uint64_t dwarf_reg, struct cursor *offset)
{
	if (ARCH_LINK_REG != RULE_NO_REG && dwarf_reg == DWARF_REG_VECTOR_WORDS)
		return translate_vector_words(work, offset ? cursor_sleb(offset) : 0);
	return emit_reg(work->program, machine_reg(dwarf_reg, work->word_bytes),
			offset ? cursor_sleb(offset) : 0);
}

static bool translate_sized_load(struct translation *work, uint8_t bytes)
{
	emit(work->program, UNWIND_OP_LOAD, 0, 0);
	if (bytes < 8)
		emit_with(work->program, UNWIND_OP_AND, (UINT64_C(1) << 8 * bytes) - 1);
	return bytes && bytes <= work->word_bytes;
}

/* The operand of a jump is left as a position in the expression, for resolve_jumps(). */
static bool translate_op(struct translation *work, struct cursor *code)
{
	struct cfi_program *program = work->program;
	const uint8_t op = cursor_u8(code);
	int32_t distance;

	if (op >= DW_OP_breg0 && op <= DW_OP_breg31)
		return translate_reg(work, op - DW_OP_breg0, code);
	if (op >= DW_OP_reg0 && op <= DW_OP_reg31)
		return translate_reg(work, op - DW_OP_reg0, NULL);
	switch (op) {
	case DW_OP_regx:
	case DW_OP_bregx:
		return translate_reg(work, cursor_uleb(code), op == DW_OP_bregx ? code : NULL);
	case DW_OP_call_frame_cfa:
		return emit_reg(program, UNWIND_REG_CFA, 0);
	case DW_OP_deref_size:
		return translate_sized_load(work, cursor_u8(code));
	case DW_OP_addr: /* it moves with the code */
		work->used_address = true;
		emit(program, UNWIND_OP_ADDRESS, 0, 0);
		emit_with(program, UNWIND_OP_ADD,
			  cursor_uint(code, work->word_bytes) - work->elf_vaddr);
		return true;
	case DW_OP_plus_uconst:
		emit_with(program, UNWIND_OP_ADD, cursor_uleb(code));
		return true;
	case DW_OP_pick:
		emit(program, UNWIND_OP_PICK, 0, cursor_u8(code));
		return true;
	case DW_OP_skip:
	case DW_OP_bra:
		if (op == DW_OP_skip)
			emit_constant(program, 1);
		distance = (int16_t)cursor_u16(code);
		emit(program, UNWIND_OP_JUMP_IF, 1, (int32_t)code->pos + distance);
		return true;
	case DW_OP_nop:
		return true;
	default:
		if (op >= ARRAY_SIZE(expansions))
			return false;
		for (size_t i = 0; i < expansions[op].count; i++)
			emit(program, expansions[op].ops[i].code, 0, expansions[op].ops[i].operand);
		return expansions[op].count;
	}
}

/* `op_at` has, for each position up to `bytes`, the first operation that was made for it. */
static bool resolve_jumps(struct cfi_program *program, const uint16_t *op_at, size_t bytes)
{
	for (size_t i = op_at[0]; i < program->count; i++) {
		struct unwind_op *op = &program->ops[i];

		if (op->code != UNWIND_OP_JUMP_IF || !op->reg)
			continue;
		if ((size_t)op->operand > bytes || op_at[op->operand] == NOT_AN_OPERATION)
			return false;
		*op = (struct unwind_op){ UNWIND_OP_JUMP_IF, 0, op_at[op->operand] - (int)i - 1 };
	}
	return true;
}

static bool translate_expression(struct translation *work, struct cursor code)
{
	struct cfi_program *program = work->program;
	uint16_t op_at[TRANSLATED_BYTES_MAX + 1];
	uint64_t number;

	if (code.size > TRANSLATED_BYTES_MAX)
		return false;
	memset(op_at, 0xff, (code.size + 1) * sizeof(*op_at));
	while (program->count <= UNWIND_PROGRAM_OPS_MAX && !code.failed) {
		op_at[code.pos] = (uint16_t)program->count;
		if (!cursor_left(&code))
			return resolve_jumps(program, op_at, code.size);
		if (cfi_expression_constant(&code, &number))
			emit_constant(program, number);
		else if (!translate_op(work, &code))
			break;
	}
	return false;
}

/* Leaves the column's value on the stack. `reg` is the one that it describes. */
static bool translate_value(struct translation *work, const struct cfi_column *column, uint8_t reg)
{
	bool ok;

	switch (column->place) {
	case CFI_UNSPECIFIED:
		return emit_reg(work->program, reg == ARCH_REG_SP ? UNWIND_REG_CFA : reg, 0) &&
		       reg != ARCH_REG_IP;
	case CFI_SAME:
		return emit_reg(work->program, reg, 0) && reg != ARCH_REG_IP;
	case CFI_IS:
	case CFI_AT:
		ok = emit_reg(work->program, column->base, column->offset);
		break;
	case CFI_IS_EXPRESSION:
	case CFI_AT_EXPRESSION:
		if (reg != UNWIND_REG_CFA)
			emit_reg(work->program, UNWIND_REG_CFA, 0);
		ok = translate_expression(work, cfi_column_expression(column));
		break;
	default:
		return false;
	}
	if (column->place == CFI_AT || column->place == CFI_AT_EXPRESSION)
		emit(work->program, UNWIND_OP_LOAD, 0, 0);
	return ok;
}

/* To set a register from an empty stack is to lose it. */
static bool translate_column(struct translation *work, const struct cfi_column *column, uint8_t reg,
			     uint8_t target)
{
	const size_t count = work->program->count;
	const bool ok = translate_value(work, column, reg);

	if (!ok)
		work->program->count = count;
	emit(work->program, UNWIND_OP_SET, target, 0);
	return ok;
}

bool cfi_program_make(struct cfi_program *program, const struct cfi_row *row,
		      struct cfi_function function, uint64_t elf_vaddr, bool *used_address)
{
	struct translation work = { program, function.word_bytes, elf_vaddr, false };
	const uint8_t return_reg = function.return_reg;

	program->count = 0;
	program->is_guessed = false;
	if (!translate_column(&work, &row->cfa, UNWIND_REG_CFA, UNWIND_REG_CFA) ||
	    !translate_column(&work, &row->columns[return_reg], return_reg, ARCH_REG_IP) ||
	    !translate_column(&work, &row->columns[ARCH_REG_SP], ARCH_REG_SP, ARCH_REG_SP))
		return false;
	for (uint8_t reg = 0; reg < ARCH_REG_IP; reg++) {
		const struct cfi_column *column = &row->columns[reg];

		if (reg == ARCH_REG_SP)
			continue;
		if (reg == return_reg && reg == ARCH_LINK_REG)
			emit(program, UNWIND_OP_SET, reg, 0);
		else if (column->place != CFI_UNSPECIFIED && column->place != CFI_SAME)
			translate_column(&work, column, reg, reg);
	}
	*used_address = work.used_address;
	return program->count <= UNWIND_PROGRAM_OPS_MAX;
}

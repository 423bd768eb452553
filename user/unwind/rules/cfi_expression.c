#include "unwind/rules/cfi_expression.h"

#include <dwarf.h>

#include "unwind/machine.h"

#define EXPRESSION_BYTES_MAX 64
#define STACK_MAX 8

struct evaluation {
	struct cursor code;
	struct cfi_value stack[STACK_MAX];
	size_t depth;
};

static struct cfi_value constant(uint64_t number)
{
	return (struct cfi_value){ .reg = RULE_NO_REG, .index_reg = RULE_NO_REG, .offset = number };
}

static bool is_constant(struct cfi_value value)
{
	return value.reg == RULE_NO_REG && value.index_reg == RULE_NO_REG && !value.is_stored;
}

static bool push(struct evaluation *run, struct cfi_value value)
{
	if (run->depth == STACK_MAX)
		return false;
	run->stack[run->depth++] = value;
	return true;
}

static bool add(struct cfi_value *sum, struct cfi_value more)
{
	if (is_constant(more)) {
		*(sum->is_stored ? &sum->addend : &sum->offset) += more.offset;
		return true;
	}
	if (sum->is_stored || more.is_stored || more.reg != RULE_NO_REG ||
	    sum->index_reg != RULE_NO_REG)
		return false;
	sum->index_reg = more.index_reg;
	sum->offset += more.offset;
	return true;
}

/* OpenSSL finds its frame past an array whose length is in a register. */
static bool scale(struct cfi_value *value, uint64_t factor)
{
	if (factor != 8 || value->is_stored || value->index_reg != RULE_NO_REG)
		return false;
	value->index_reg = value->reg;
	value->reg = RULE_NO_REG;
	value->offset *= 8;
	return true;
}

static bool apply_binary(struct evaluation *run, uint8_t op)
{
	struct cfi_value right, *left;

	if (run->depth < 2)
		return false;
	right = run->stack[--run->depth];
	left = &run->stack[run->depth - 1];
	if (op == DW_OP_plus)
		return add(left, right);
	if (!is_constant(right))
		return false;
	if (op == DW_OP_minus)
		return add(left, constant(-right.offset));
	if (op == DW_OP_mul)
		return scale(left, right.offset);
	if (!is_constant(*left))
		return false;
	if (op == DW_OP_and)
		left->offset &= right.offset;
	else if (op == DW_OP_ge)
		left->offset = (int64_t)left->offset >= (int64_t)right.offset;
	else if (op == DW_OP_shl && right.offset < 64)
		left->offset <<= right.offset;
	else
		return false;
	return true;
}

bool cfi_expression_constant(struct cursor *expression, uint64_t *number)
{
	struct cursor at = *expression;
	const uint8_t op = cursor_u8(&at);

	if (op >= DW_OP_lit0 && op <= DW_OP_lit31) {
		*number = op - DW_OP_lit0;
	} else if (op >= DW_OP_const1u && op <= DW_OP_const8s) {
		unsigned int size = 1U << (op - DW_OP_const1u) / 2, unused_bits = 64 - 8 * size;

		*number = cursor_uint(&at, size);
		if ((op - DW_OP_const1u) % 2)
			*number = (uint64_t)((int64_t)(*number << unused_bits) >> unused_bits);
	} else if (op == DW_OP_constu || op == DW_OP_consts) {
		*number = op == DW_OP_constu ? cursor_uleb(&at) : (uint64_t)cursor_sleb(&at);
	} else {
		return false;
	}
	*expression = at;
	return true;
}

static bool apply(struct evaluation *run, uint8_t op)
{
	struct cfi_value *top = run->depth ? &run->stack[run->depth - 1] : NULL;

	switch (op) {
	case DW_OP_plus_uconst:
		return top && add(top, constant(cursor_uleb(&run->code)));
	case DW_OP_deref:
		if (!top || top->is_stored)
			return false;
		top->is_stored = true;
		return true;
	default:
		return apply_binary(run, op);
	}
}

bool cfi_expression_reduce(struct cursor expression, uint8_t word_bytes, uint64_t elf_vaddr,
			   struct cfi_value *value, bool *used_address)
{
	struct evaluation run = { .code = expression };
	bool ok = cursor_left(&expression) <= EXPRESSION_BYTES_MAX;

	while (ok && cursor_left(&run.code)) {
		struct cfi_value term = constant(0);
		uint8_t op;

		if (cfi_expression_constant(&run.code, &term.offset)) {
			ok = push(&run, term);
			continue;
		}
		op = cursor_u8(&run.code);
		if (op < DW_OP_breg0 || op > DW_OP_breg31) {
			ok = apply(&run, op);
			continue;
		}
		term.reg = machine_reg(op - DW_OP_breg0, word_bytes);
		term.offset = (uint64_t)cursor_sleb(&run.code);
		ok = term.reg != RULE_NO_REG;
		if (term.reg == ARCH_REG_IP) {
			struct cursor next = run.code;
			uint64_t mask = 0;

			/* Only its place in the page is the same at run time. */
			ok = cfi_expression_constant(&next, &mask) && mask < 4096 &&
			     cursor_u8(&next) == DW_OP_and;
			term = constant(elf_vaddr + term.offset);
			*used_address = true;
		}
		ok = ok && push(&run, term);
	}
	if (!ok || run.code.failed || !run.depth)
		return false;
	*value = run.stack[run.depth - 1];
	return value->reg != RULE_NO_REG && (value->is_stored || value->index_reg == RULE_NO_REG);
}

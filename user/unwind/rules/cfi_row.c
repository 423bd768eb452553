#include "unwind/rules/cfi_row.h"

#include "base/container/hashmap.h"
#include "unwind/rules/cfi_expression.h"
#include "unwind/rules/cfi_program.h"

#define PLT_PUSHED_BYTES 16

static bool is_same(const struct cfi_column *column)
{
	return column->place == CFI_UNSPECIFIED || column->place == CFI_SAME;
}

static bool set_cfa(const struct cfi_column *column, uint8_t word_bytes, uint64_t elf_vaddr,
		    struct rule_span *span)
{
	struct cfi_value cfa = { .reg = column->base,
				 .index_reg = RULE_NO_REG,
				 .is_stored = column->place == CFI_AT,
				 .offset = (uint64_t)column->offset };
	bool used_address = false;

	if (column->place == CFI_IS_EXPRESSION &&
	    !cfi_expression_reduce(cfi_column_expression(column), word_bytes, elf_vaddr, &cfa,
				   &used_address))
		return false;
	if (used_address)
		span->end = elf_vaddr + 1;
	span->rule.cfa_reg = cfa.reg;
	span->rule.index_reg = cfa.index_reg;
	span->rule.cfa_offset = (int32_t)cfa.offset;
	span->rule.addend = (int32_t)cfa.addend;
	span->rule.flags |= cfa.is_stored ? RULE_CFA_IS_STORED : 0;
	return cfa.reg < ARCH_REG_COUNT && fits_rule((int64_t)cfa.offset) &&
	       fits_rule((int64_t)cfa.addend);
}

static bool set_return(const struct cfi_row *row, uint8_t reg, struct unwind_rule *rule)
{
	const struct cfi_column *column = &row->columns[reg];

	if (is_same(column) && reg == ARCH_LINK_REG) {
		rule->return_reg = reg;
		return true;
	}
	rule->return_offset = (int32_t)column->offset;
	return column->place == CFI_AT && column->base == UNWIND_REG_CFA &&
	       fits_rule(column->offset);
}

/* In a frame that it realigns, GCC tells where registers are from the frame pointer. */
static struct cfi_column without_expression(const struct cfi_column *column, uint8_t word_bytes)
{
	bool used_address = false;
	struct cfi_value value;

	if (column->place == CFI_AT_EXPRESSION &&
	    cfi_expression_reduce(cfi_column_expression(column), word_bytes, 0, &value,
				  &used_address) &&
	    !value.is_stored && !used_address)
		return (struct cfi_column){ .place = CFI_AT,
					    .base = value.reg,
					    .offset = (int64_t)value.offset };
	return *column;
}

static bool set_saved(const struct cfi_row *row, uint8_t word_bytes, struct unwind_rule *rule)
{
	struct saved_regs saved = saved_regs_all(SAVED_SAME);
	uint8_t base = RULE_NO_REG;

	for (uint32_t i = 0; i < ARCH_SAVED_COUNT; i++) {
		const struct cfi_column column =
			without_expression(&row->columns[arch_saved_reg(i)], word_bytes);

		if (column.place == CFI_UNDEFINED)
			saved.offsets[i] = SAVED_LOST;
		if (column.place == CFI_UNDEFINED || is_same(&column))
			continue;
		if (column.place != CFI_AT || (base != RULE_NO_REG && column.base != base) ||
		    (column.base != UNWIND_REG_CFA && column.base != ARCH_REG_FP))
			return false;
		base = column.base;
		saved.offsets[i] = column.offset;
	}
	rule->flags |= base == ARCH_REG_FP ? RULE_SAVED_FROM_FP : 0;
	rule_set_saved(rule, &saved, word_bytes);
	for (uint32_t i = 0; i < ARCH_SAVED_COUNT; i++)
		if (rule->saved[i] == RULE_SAVED_LOST &&
		    row->columns[arch_saved_reg(i)].place != CFI_UNDEFINED)
			return false;
	return true;
}

static bool is_sp_the_cfa(const struct cfi_row *row)
{
	const struct cfi_column *sp = &row->columns[ARCH_REG_SP];

	return sp->place == CFI_UNSPECIFIED ||
	       (sp->place == CFI_IS && sp->base == UNWIND_REG_CFA && !sp->offset);
}

/* Whether it says anything of a register that a call need not preserve. */
static bool describes_unsaved_reg(const struct cfi_row *row, uint8_t return_reg)
{
	for (uint8_t reg = 0; reg < ARCH_REG_COUNT; reg++)
		if (reg != return_reg && reg != ARCH_REG_SP &&
		    arch_saved_index(reg) >= ARCH_SAVED_COUNT && !is_same(&row->columns[reg]))
			return true;
	return false;
}

/*
 * Authors mark a function that switches stacks as a signal frame, since gdb otherwise refuses a
 * caller at a lower address. If it was entered by a call, its caller was not interrupted.
 */
static uint8_t flags_of_signal_frame(const struct cfi_row *row, struct cfi_function function)
{
	const struct cfi_column *address = &row->columns[function.return_reg];
	const bool was_called = ARCH_LINK_REG != RULE_NO_REG
					? function.return_reg == ARCH_LINK_REG
					: address->place == CFI_AT &&
						  address->base == UNWIND_REG_CFA &&
						  address->offset == -function.word_bytes;

	if (was_called && !describes_unsaved_reg(row, function.return_reg))
		return RULE_SWITCHES_STACK;
	return RULE_SWITCHES_STACK | RULE_INJECTED;
}

static struct rule_span rule_of_program(const struct cfi_row *row, struct cfi_function function,
					uint64_t elf_vaddr, struct rule_span span,
					struct cfi_program *program)
{
	bool used_address = false;
	uint64_t hash;

	if (!cfi_program_make(program, row, function, elf_vaddr, &used_address))
		return (struct rule_span){ rule_of_kind(RULE_DAMAGED, 0), span.end };
	hash = hash_bytes(program->ops, program->count * sizeof(*program->ops));
	span.rule.kind = RULE_PROGRAM;
	span.rule.flags |= program->is_guessed ? RULE_GUESSED : 0;
	span.rule.op_count = (int32_t)program->count;
	memcpy(span.rule.saved, &hash, sizeof(hash));
	if (used_address)
		span.end = elf_vaddr + 1;
	return span;
}

/*
 * On arm64 a PLT pushes 16 bytes for the loader's resolver. glibc 2.36 leaves them out of the
 * resolver's CFA, and so has its return address lie in the caller's frame.
 */
static bool forgets_plt(const struct cfi_row *row, struct cfi_function function)
{
	const struct cfi_column *address = &row->columns[function.return_reg];

	return function.return_reg == ARCH_LINK_REG && !function.is_signal_frame &&
	       address->place == CFI_AT && address->base == UNWIND_REG_CFA &&
	       address->offset == 8 && row->cfa.place == CFI_IS &&
	       row->columns[ARCH_REG_SP].place == CFI_UNSPECIFIED;
}

static struct cfi_row with_plt(struct cfi_row row)
{
	row.cfa.offset = (int64_t)((uint64_t)row.cfa.offset + PLT_PUSHED_BYTES);
	for (size_t reg = 0; reg < ARCH_REG_COUNT; reg++)
		if (row.columns[reg].base == UNWIND_REG_CFA)
			row.columns[reg].offset =
				(int64_t)((uint64_t)row.columns[reg].offset - PLT_PUSHED_BYTES);
	return row;
}

struct rule_span cfi_row_rule(const struct cfi_row *row, struct cfi_function function,
			      uint64_t elf_vaddr, uint64_t end, struct cfi_program *program)
{
	struct rule_span blank = { rule_of_kind(RULE_FRAME, 0), end }, span;
	struct cfi_row mended;

	if (function.return_reg == RULE_NO_REG)
		return (struct rule_span){ rule_of_kind(RULE_DAMAGED, 0), end };
	if (row->columns[function.return_reg].place == CFI_UNDEFINED)
		return (struct rule_span){ rule_of_kind(RULE_TOP, 0), end };
	if (row->cfa.place == CFI_UNSPECIFIED)
		return (struct rule_span){ rule_of_kind(RULE_DAMAGED, 0), end };
	if (forgets_plt(row, function)) {
		mended = with_plt(*row);
		row = &mended;
	}
	if (function.is_signal_frame)
		blank.rule.flags = flags_of_signal_frame(row, function);
	span = blank;
	if (!(span.rule.flags & RULE_INJECTED) && is_sp_the_cfa(row) &&
	    !describes_unsaved_reg(row, function.return_reg) &&
	    set_return(row, function.return_reg, &span.rule) &&
	    set_saved(row, function.word_bytes, &span.rule) &&
	    set_cfa(&row->cfa, function.word_bytes, elf_vaddr, &span))
		return span;
	return rule_of_program(row, function, elf_vaddr, blank, program);
}

#include "unwind/rules/cfi.h"

#include <dwarf.h>

#include "unwind/machine.h"
#include "unwind/rules/cfi_expression.h"

#define OP_HIGH_BITS 0xc0

static uint8_t reg_of(const struct cfi_run *run, uint64_t dwarf_reg)
{
	return machine_reg(dwarf_reg, run->fde.cie.word_bytes);
}

static int64_t factored(const struct cfi_run *run, uint64_t number)
{
	return (int64_t)(number * (uint64_t)run->fde.cie.data_align);
}

static void set_column(struct cfi_run *run, uint8_t reg, enum cfi_place place, int64_t offset)
{
	if (reg != RULE_NO_REG)
		run->row.columns[reg] = fits_rule(offset)
						? (struct cfi_column){ place, (int32_t)offset }
						: (struct cfi_column){ CFI_ELSEWHERE, 0 };
}

static void restore_column(struct cfi_run *run, uint8_t reg)
{
	if (reg != RULE_NO_REG)
		run->row.columns[reg] = run->initial.columns[reg];
}

/* In a frame that it realigns, GCC tells where registers are from the frame pointer. */
static void set_column_by_expression(struct cfi_run *run, uint8_t reg, struct cursor expression)
{
	bool used_address = false;
	struct cfi_value value;

	if (cfi_expression_reduce(expression, run->fde.cie.word_bytes, 0, &value, &used_address) &&
	    value.reg == ARCH_REG_FP && !value.is_stored && !used_address)
		set_column(run, reg, CFI_AT_FP, (int64_t)value.offset);
	else
		set_column(run, reg, CFI_ELSEWHERE, 0);
}

/* An instruction whose first operand is the register that it describes. */
static void run_column_op(struct cfi_run *run, uint8_t op)
{
	struct cursor *at = &run->rest;
	uint8_t reg = reg_of(run, cursor_uleb(at));

	switch (op) {
	case DW_CFA_offset_extended:
		return set_column(run, reg, CFI_AT_CFA, factored(run, cursor_uleb(at)));
	case DW_CFA_offset_extended_sf:
		return set_column(run, reg, CFI_AT_CFA, factored(run, (uint64_t)cursor_sleb(at)));
	case DW_CFA_GNU_negative_offset_extended:
		return set_column(run, reg, CFI_AT_CFA, factored(run, -cursor_uleb(at)));
	case DW_CFA_restore_extended:
		return restore_column(run, reg);
	case DW_CFA_undefined:
		return set_column(run, reg, CFI_UNDEFINED, 0);
	case DW_CFA_same_value:
		return set_column(run, reg, CFI_SAME, 0);
	case DW_CFA_register:
		return set_column(run, reg, CFI_IN_REG, reg_of(run, cursor_uleb(at)));
	case DW_CFA_expression:
		return set_column_by_expression(run, reg, cursor_take(at, cursor_uleb(at)));
	case DW_CFA_val_expression:
		cursor_skip(at, cursor_uleb(at));
		return set_column(run, reg, CFI_ELSEWHERE, 0);
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		/* To say that the stack pointer is the CFA is to say nothing new. */
		return set_column(run, reg,
				  !cursor_uleb(at) && reg == ARCH_REG_SP ? CFI_SAME : CFI_ELSEWHERE,
				  0);
	default:
		at->failed = true;
	}
}

static bool run_cfa_op(struct cfi_run *run, uint8_t op)
{
	struct cursor *at = &run->rest;
	struct cfi_row *row = &run->row;

	if (op == DW_CFA_def_cfa_expression) {
		row->cfa_expression = cursor_take(at, cursor_uleb(at));
		return true;
	}
	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_register) {
		row->cfa_reg = reg_of(run, cursor_uleb(at));
		row->cfa_expression = cursor_over(NULL, 0);
	}
	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset)
		row->cfa_offset = (int64_t)cursor_uleb(at);
	else if (op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_offset_sf)
		row->cfa_offset = factored(run, (uint64_t)cursor_sleb(at));
	else
		return op == DW_CFA_def_cfa_register;
	return true;
}

/* Returns how far it advances, in units of the code alignment. */
static uint64_t run_op(struct cfi_run *run)
{
	struct cursor *at = &run->rest;
	uint8_t op = cursor_u8(at), operand = op & ~OP_HIGH_BITS;

	switch (op & OP_HIGH_BITS ? op & OP_HIGH_BITS : op) {
	case DW_CFA_advance_loc:
		return operand;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		return cursor_uint(at, 1U << (op - DW_CFA_advance_loc1));
	case DW_CFA_offset:
		set_column(run, reg_of(run, operand), CFI_AT_CFA, factored(run, cursor_uleb(at)));
		break;
	case DW_CFA_restore:
		restore_column(run, reg_of(run, operand));
		break;
	case DW_CFA_remember_state:
		at->failed |= run->remembered_count == CFI_REMEMBERED_MAX;
		if (!at->failed)
			run->remembered[run->remembered_count++] = run->row;
		break;
	case DW_CFA_restore_state:
		at->failed |= !run->remembered_count;
		if (!at->failed)
			run->row = run->remembered[--run->remembered_count];
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(at);
		break;
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* the step strips every return address */
		break;
	default:
		if (!run_cfa_op(run, op))
			run_column_op(run, op);
	}
	return 0;
}

static void start(struct cfi_run *run, const struct fde *fde)
{
	bool failed = fde->cie.instructions.size + fde->instructions.size > CFI_PROGRAM_BYTES_MAX;

	run->fde = *fde;
	run->row = run->initial = (struct cfi_row){ .cfa_reg = RULE_NO_REG };
	run->remembered_count = 0;
	run->row_start = run->row_end = fde->start;
	for (run->rest = fde->cie.instructions; !failed && cursor_left(&run->rest);)
		run_op(run);
	failed |= run->rest.failed;
	run->initial = run->row;
	run->rest = fde->instructions;
	run->rest.failed |= failed;
}

static void next_row(struct cfi_run *run)
{
	uint64_t distance = 0;

	while (!distance && cursor_left(&run->rest))
		distance = run_op(run) * run->fde.cie.code_align;
	run->row_start = run->row_end;
	run->row_end +=
		distance ? MIN(distance, run->fde.end - run->row_end) : run->fde.end - run->row_end;
}

static bool set_cfa(const struct cfi_run *run, uint64_t elf_vaddr, struct rule_span *span)
{
	const struct cfi_row *row = &run->row;
	struct cfi_value cfa = { row->cfa_reg, RULE_NO_REG, .offset = (uint64_t)row->cfa_offset };
	bool used_address = false;

	if (row->cfa_expression.data &&
	    !cfi_expression_reduce(row->cfa_expression, run->fde.cie.word_bytes, elf_vaddr, &cfa,
				   &used_address))
		return false;
	if (used_address)
		span->end = elf_vaddr + 1;
	span->rule.cfa_reg = cfa.reg;
	span->rule.index_reg = cfa.index_reg;
	span->rule.cfa_offset = (int32_t)cfa.offset;
	span->rule.addend = (int32_t)cfa.addend;
	span->rule.flags |= cfa.is_stored ? RULE_CFA_IS_STORED : 0;
	return cfa.reg != RULE_NO_REG && fits_rule((int64_t)cfa.offset) &&
	       fits_rule((int64_t)cfa.addend);
}

static bool set_return(const struct cfi_row *row, uint8_t reg, struct unwind_rule *rule)
{
	struct cfi_column column = row->columns[reg];

	if (column.place == CFI_AT_CFA)
		rule->return_offset = column.offset;
	else if (column.place == CFI_IN_REG)
		rule->return_reg = (uint8_t)column.offset;
	else if (column.place == CFI_SAME)
		rule->return_reg = reg;
	return column.place == CFI_AT_CFA ||
	       (rule->return_reg != RULE_NO_REG && rule->return_reg != ARCH_REG_IP);
}

static void set_saved(const struct cfi_run *run, struct unwind_rule *rule)
{
	enum cfi_place base = CFI_AT_CFA;
	struct saved_regs saved;

	if (run->row.columns[ARCH_REG_FP].place == CFI_AT_FP) {
		base = CFI_AT_FP;
		rule->flags |= RULE_SAVED_FROM_FP;
	}
	for (uint32_t i = 0; i < ARCH_SAVED_COUNT; i++) {
		struct cfi_column column = run->row.columns[arch_saved_reg(i)];

		if (column.place == base)
			saved.offsets[i] = column.offset;
		else
			saved.offsets[i] = column.place == CFI_SAME ? SAVED_SAME : SAVED_LOST;
	}
	rule_set_saved(rule, &saved, run->fde.cie.word_bytes);
}

/* In longjmp the CFA is the jump buffer, and the next stack pointer waits in a register. */
static bool set_stack_pointer(const struct cfi_row *row, struct unwind_rule *rule)
{
	struct cfi_column column = row->columns[ARCH_REG_SP];

	if (column.place == CFI_SAME)
		return true;
	if (column.place != CFI_IN_REG || rule->return_reg == RULE_NO_REG || rule->flags)
		return false;
	rule->cfa_reg = (uint8_t)column.offset;
	rule->cfa_offset = rule->saved_offset = 0;
	memset(rule->saved, RULE_SAVED_LOST, ARCH_SAVED_COUNT);
	return true;
}

struct rule_span cfi_rule_at(struct cfi_run *run, const struct fde *fde, uint64_t elf_vaddr)
{
	struct rule_span span = { rule_of_kind(RULE_FRAME, 0), fde->end };
	uint8_t return_reg = machine_reg(fde->cie.return_column, fde->cie.word_bytes);

	if (fde->cie.is_signal_frame && fde->cie.word_bytes == 8)
		return (struct rule_span){ rule_of_kind(RULE_SIGNAL, RULE_PLANTED), fde->end };
	if (run->fde.instructions.data != fde->instructions.data || run->fde.start != fde->start ||
	    run->fde.end != fde->end || elf_vaddr < run->row_start)
		start(run, fde);
	while (run->row_end <= elf_vaddr)
		next_row(run);
	span.end = run->row_end;
	if (!run->rest.failed && return_reg != RULE_NO_REG) {
		if (run->row.columns[return_reg].place == CFI_UNDEFINED)
			return (struct rule_span){ rule_of_kind(RULE_TOP, 0), span.end };
		set_saved(run, &span.rule);
		if (set_cfa(run, elf_vaddr, &span) &&
		    set_return(&run->row, return_reg, &span.rule) &&
		    set_stack_pointer(&run->row, &span.rule))
			return span;
	}
	return (struct rule_span){ rule_of_kind(RULE_DAMAGED, 0), span.end };
}

#include "unwind/rules/cfi.h"

#include <dwarf.h>

#include "object/frame_section.h"
#include "unwind/machine.h"

#define OP_HIGH_BITS 0xc0
#define OP_NEGATE_RA_STATE_WITH_PC 0x2c

static uint8_t reg_of(const struct cfi_run *run, uint64_t dwarf_reg)
{
	return machine_reg(dwarf_reg, run->fde.cie.word_bytes);
}

static int64_t factored(const struct cfi_run *run, uint64_t number)
{
	return (int64_t)(number * (uint64_t)run->fde.cie.data_align);
}

static void set_column(struct cfi_run *run, uint8_t reg, enum cfi_place place, uint8_t base,
		       int64_t offset)
{
	if (reg != RULE_NO_REG)
		run->row.columns[reg] =
			(struct cfi_column){ .place = place, .base = base, .offset = offset };
}

static void set_by_cfa(struct cfi_run *run, uint8_t reg, enum cfi_place place, uint64_t number)
{
	set_column(run, reg, place, UNWIND_REG_CFA, factored(run, number));
}

static void restore_column(struct cfi_run *run, uint8_t reg)
{
	if (reg != RULE_NO_REG)
		run->row.columns[reg] = run->initial.columns[reg];
}

/* `column` may be NULL. Its register and offset stay, for an instruction that sets only one. */
static void read_expression(struct cfi_run *run, struct cfi_column *column, enum cfi_place place)
{
	const struct cursor expression = cursor_take(&run->rest, cursor_uleb(&run->rest));

	if (!column)
		return;
	column->place = place;
	column->expression = expression.data;
	column->expression_bytes = (uint32_t)expression.size;
}

/* An instruction whose first operand is the register that it describes. */
static void run_column_op(struct cfi_run *run, uint8_t op)
{
	struct cursor *at = &run->rest;
	uint8_t reg = reg_of(run, cursor_uleb(at));

	switch (op) {
	case DW_CFA_offset_extended:
		return set_by_cfa(run, reg, CFI_AT, cursor_uleb(at));
	case DW_CFA_offset_extended_sf:
		return set_by_cfa(run, reg, CFI_AT, (uint64_t)cursor_sleb(at));
	case DW_CFA_GNU_negative_offset_extended:
		return set_by_cfa(run, reg, CFI_AT, -cursor_uleb(at));
	case DW_CFA_val_offset:
		return set_by_cfa(run, reg, CFI_IS, cursor_uleb(at));
	case DW_CFA_val_offset_sf:
		return set_by_cfa(run, reg, CFI_IS, (uint64_t)cursor_sleb(at));
	case DW_CFA_restore_extended:
		return restore_column(run, reg);
	case DW_CFA_undefined:
		return set_column(run, reg, CFI_UNDEFINED, RULE_NO_REG, 0);
	case DW_CFA_same_value:
		return set_column(run, reg, CFI_SAME, RULE_NO_REG, 0);
	case DW_CFA_register:
		return set_column(run, reg, CFI_IS, reg_of(run, cursor_uleb(at)), 0);
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		return read_expression(run, reg == RULE_NO_REG ? NULL : &run->row.columns[reg],
				       op == DW_CFA_expression ? CFI_AT_EXPRESSION
							       : CFI_IS_EXPRESSION);
	default:
		at->failed = true;
	}
}

static bool run_cfa_op(struct cfi_run *run, uint8_t op)
{
	struct cursor *at = &run->rest;
	struct cfi_column *cfa = &run->row.cfa;

	if (op == DW_CFA_def_cfa_expression) {
		read_expression(run, cfa, CFI_IS_EXPRESSION);
		return true;
	}
	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_register) {
		cfa->place = CFI_IS;
		cfa->base = reg_of(run, cursor_uleb(at));
	}
	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset)
		cfa->offset = (int64_t)cursor_uleb(at);
	else if (op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_offset_sf)
		cfa->offset = factored(run, (uint64_t)cursor_sleb(at));
	else
		return op == DW_CFA_def_cfa_register;
	return true;
}

static uint64_t distance_to_location(struct cfi_run *run)
{
	const struct frame_section section = { .bytes = run->fde.instructions,
					       .elf_vaddr = run->fde.instructions_vaddr,
					       .word_bytes = run->fde.cie.word_bytes };
	const uint64_t location =
		frame_section_address(&section, &run->rest, run->fde.cie.address_encoding);

	run->rest.failed |= location < run->row_end;
	return run->rest.failed ? 0 : location - run->row_end;
}

/* Returns how many bytes of code it advances. */
static uint64_t run_op(struct cfi_run *run)
{
	struct cursor *at = &run->rest;
	uint8_t op = cursor_u8(at), operand = op & ~OP_HIGH_BITS;

	switch (op & OP_HIGH_BITS ? op & OP_HIGH_BITS : op) {
	case DW_CFA_advance_loc:
		return operand * run->fde.cie.code_align;
	case DW_CFA_set_loc:
		return distance_to_location(run);
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		return cursor_uint(at, 1U << (op - DW_CFA_advance_loc1)) * run->fde.cie.code_align;
	case DW_CFA_offset:
		set_by_cfa(run, reg_of(run, operand), CFI_AT, cursor_uleb(at));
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
	case OP_NEGATE_RA_STATE_WITH_PC:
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
	run->row = run->initial = (struct cfi_row){ 0 };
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
		distance = run_op(run);
	run->row_start = run->row_end;
	run->row_end +=
		distance ? MIN(distance, run->fde.end - run->row_end) : run->fde.end - run->row_end;
}

struct rule_span cfi_rule_at(struct cfi_run *run, const struct fde *fde, uint64_t elf_vaddr)
{
	const struct cie *cie = &fde->cie;
	const struct cfi_function function = { machine_reg(cie->return_column, cie->word_bytes),
					       cie->word_bytes, cie->is_signal_frame };

	if (run->fde.instructions.data != fde->instructions.data || run->fde.start != fde->start ||
	    run->fde.end != fde->end || elf_vaddr < run->row_start)
		start(run, fde);
	while (run->row_end <= elf_vaddr)
		next_row(run);
	if (run->rest.failed)
		return (struct rule_span){ rule_of_kind(RULE_DAMAGED, 0), run->row_end };
	return cfi_row_rule(&run->row, function, elf_vaddr, run->row_end, &run->program);
}

/* The C library's code and tables are a large sample of what compilers and people write. */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gnu/libc-version.h>

#include "object/object.h"
#include "unit.h"
#include "unwind/code/search.h"
#include "unwind/machine.h"
#include "unwind/rules/cfi.h"
#include "unwind/x86/instruction.h"

struct library {
	struct elf_file *file;
	struct fde_table *fdes;
	struct cfi_run run;
	uint64_t next, end;
};

static void library_close(struct library *library)
{
	fde_table_close(library->fdes);
	elf_file_close(library->file);
}

static void library_open(struct library *library)
{
	struct object *object with_cleanup(object_unrefp) = NULL;
	GElf_Shdr text;
	Dl_info info;

	REQUIRE(dladdr(gnu_get_libc_version(), &info));
	REQUIRE_OK(object_open_path(info.dli_fname, &object));
	REQUIRE_EQ(object_open_elf(object, &library->file), CAUSE_NONE);
	REQUIRE_OK(fde_table_open(library->file, &library->fdes));
	REQUIRE(elf_file_section(library->file, ".text", &text));
	library->next = text.sh_addr;
	library->end = text.sh_addr + text.sh_size;
}

static bool next_function(struct library *library, struct fde *fde)
{
	for (; library->next < library->end; library->next++) {
		if (!fde_table_find(library->fdes, library->next, fde) &&
		    !fde->cie.is_signal_frame) {
			library->next = fde->end;
			return true;
		}
	}
	return false;
}

/* SAVED_SAME unless libdw says that it is saved at an offset from the CFA. */
static int64_t offset_by_libdw(Dwarf_Frame *frame, int reg)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	REQUIRE(!dwarf_frame_register(frame, reg, room, &ops, &count));
	if (!count || count > 2 || ops[0].atom != DW_OP_call_frame_cfa)
		return SAVED_SAME;
	return count == 2 ? (int64_t)ops[1].number : 0;
}

static int64_t saved_offset(const struct unwind_rule *rule, uint32_t index)
{
	if (rule->saved[index] == RULE_SAVED_SAME || rule->saved[index] == RULE_SAVED_LOST)
		return SAVED_SAME;
	return rule->saved_offset + 8 * (rule->saved[index] - 1);
}

static bool agrees_with_libdw(Dwarf_CFI *cfi, const struct fde *fde, uint64_t at,
			      const struct rule_span *span)
{
	auto_free Dwarf_Frame *frame = NULL;
	const struct unwind_rule *rule = &span->rule;
	Dwarf_Addr end;
	Dwarf_Op *cfa;
	size_t count;

	REQUIRE(!dwarf_cfi_addrframe(cfi, at, &frame) && !dwarf_frame_cfa(frame, &cfa, &count));
	dwarf_frame_info(frame, NULL, &end, NULL);
	for (uint32_t i = 0; i < ARCH_SAVED_COUNT; i++)
		if (saved_offset(rule, i) != offset_by_libdw(frame, (int)arch_saved_reg(i)))
			return false;
	return span->end == end && count == 1 && rule->cfa_reg == cfa->number &&
	       rule->cfa_offset == (int64_t)cfa->number2 &&
	       (rule->return_reg == RULE_NO_REG ? rule->return_offset : SAVED_SAME) ==
		       offset_by_libdw(frame, (int)fde->cie.return_column);
}

TEST(rules_agree_with_libdw)
{
	struct library library with_cleanup(library_close) = { 0 };
	size_t rows = 0, others = 0;
	struct rule_span span;
	Dwarf_CFI *cfi;
	struct fde fde;

	library_open(&library);
	cfi = dwarf_getcfi_elf(library.file->elf);
	while (next_function(&library, &fde)) {
		for (uint64_t at = fde.start; at < fde.end; at = span.end, rows++) {
			span = cfi_rule_at(&library.run, &fde, at);
			/* The first frames of threads, longjmp and setcontext. */
			if (span.rule.kind != RULE_FRAME || span.rule.flags ||
			    span.rule.saved[0] == RULE_SAVED_LOST)
				others++;
			else
				CHECK_MSG(agrees_with_libdw(cfi, &fde, at, &span), "at %#lx", at);
		}
	}
	dwarf_cfi_end(cfi);
	CHECK_GT(rows, 10000);
	CHECK_LT(others, 40);
}

#ifdef ARCH_X86_64
TEST(instructions_end_where_rows_of_the_tables_do)
{
	struct library library with_cleanup(library_close) = { 0 };
	struct x86_instruction instruction;
	struct fde fde;

	library_open(&library);
	while (next_function(&library, &fde)) {
		struct cursor code = elf_file_at_vaddr(library.file, fde.start);

		for (uint64_t at = fde.start; at < fde.end;) {
			at = cfi_rule_at(&library.run, &fde, at).end;
			while (fde.start + code.pos < at &&
			       x86_instruction_read(&code, &instruction))
				;
			REQUIRE_EQ(fde.start + code.pos, at);
		}
	}
}

static struct unwind_rule certain_rule(const struct elf_file *file, uint64_t elf_vaddr)
{
	struct code_reading reading;

	code_read(&(struct code_source){ .file = file }, elf_vaddr, false, &reading);
	return code_reading_rule(&reading);
}

TEST(frames_read_from_code_agree_with_the_tables)
{
	struct library library with_cleanup(library_close) = { 0 };
	size_t rows = 0, right = 0, wrong = 0;
	struct rule_span span;
	struct fde fde;

	library_open(&library);
	while (next_function(&library, &fde)) {
		for (uint64_t at = fde.start; at < fde.end; at = span.end) {
			struct unwind_rule read = certain_rule(library.file, at);

			span = cfi_rule_at(&library.run, &fde, at);
			if (span.rule.cfa_reg != ARCH_REG_SP)
				continue;
			rows++;
			if (read.cfa_reg == ARCH_REG_SP)
				*(read.cfa_offset == span.rule.cfa_offset ? &right : &wrong) += 1;
		}
	}
	CHECK_GT(right, rows * 9 / 10);
	CHECK_LT(wrong, rows / 1000);
}
#endif

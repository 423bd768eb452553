/*
 * Compares a file's .sframe with its .eh_frame at every address of its code: two_tables FILE.
 * Prints each address at which they differ, and then the version and how many agreed.
 */
#include <fcntl.h>
#include <inttypes.h>

#include "traced.h"
#include "unwind/rules/cfi.h"
#include "unwind/rules/sframe.h"

/* Where a frame's caller keeps its frame pointer; 0 if it is still in the register. */
static int64_t fp_offset(const struct unwind_rule *rule)
{
	const uint8_t slot = rule->saved[ARCH_SAVED_FP];

	return slot == RULE_SAVED_SAME ? 0 : rule->saved_offset + 8 * (slot - 1);
}

static bool agree(const struct unwind_rule *a, const struct unwind_rule *b)
{
	return a->kind == b->kind &&
	       (a->kind == RULE_TOP ||
		(a->kind == RULE_FRAME && a->flags == b->flags && a->cfa_reg == b->cfa_reg &&
		 a->cfa_offset == b->cfa_offset && a->return_reg == b->return_reg &&
		 a->return_offset == b->return_offset && fp_offset(a) == fp_offset(b)));
}

int main(int argc, char **argv)
{
	static struct cfi_run run;
	struct sframe_table sframe;
	struct fde_table *fdes;
	struct elf_file *file;
	size_t agreed = 0;

	OR_DIE(argc == 2 && !elf_file_open(open(argv[1], O_RDONLY), &file) &&
	       !fde_table_open(file, &fdes));
	sframe_table_open(file, &sframe);
	vec_for_each(segment, &file->segments) {
		for (uint64_t at = segment->p_vaddr;
		     segment->p_flags & PF_X && at < segment->p_vaddr + segment->p_filesz; at++) {
			struct rule_span small, large;
			struct fde fde;

			if (!sframe_rule_at(&sframe, at, &small, &run.program))
				continue;
			large = fde_table_find(fdes, at, &fde) ? (struct rule_span){ 0 }
							       : cfi_rule_at(&run, &fde, at);
			if (agree(&small.rule, &large.rule) && small.end > at)
				agreed++;
			else
				printf("%#" PRIx64 ": kinds %d and %d, CFA offsets %d and %d\n", at,
				       small.rule.kind, large.rule.kind, small.rule.cfa_offset,
				       large.rule.cfa_offset);
		}
	}
	printf("%d %zu\n", sframe.version, agreed);
	return 0;
}

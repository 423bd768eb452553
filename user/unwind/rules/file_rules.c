#include "unwind/rules/file_rules.h"

#include "unwind/code/search.h"
#include "unwind/machine.h"
#include "unwind/rules/cfi.h"
#include "unwind/rules/go_rules.h"
#include "unwind/rules/sframe.h"
#include "unwind/rules/symbols.h"

/* A trampoline's FDE starts a little before it, since it is looked up as a return address. */
#define TRAMPOLINE_FDE_BYTES_MAX 32

struct file_rules {
	struct elf_file *file;
	struct fde_table *fdes;
	struct sframe_table sframe;
	struct go_table go;
	bool is_go;
	struct root_function root;
	struct cfi_run run;
};

int file_rules_open(struct elf_file *file, struct file_rules **rules)
{
	struct file_rules *made with_cleanup(file_rules_closep) = calloc(1, sizeof(*made));

	if (!made) {
		elf_file_close(file);
		return -ENOMEM;
	}
	made->file = file;
	if (!machine_runs(file))
		return -ENOEXEC;
	if (fde_table_open(file, &made->fdes))
		return -ENOMEM;
	sframe_table_open(file, &made->sframe);
	made->is_go = go_table_open(file, &made->go);
	*rules = take_ptr(made);
	return 0;
}

void file_rules_close(struct file_rules *rules)
{
	if (!rules)
		return;
	fde_table_close(rules->fdes);
	elf_file_close(rules->file);
	free(rules);
}

void file_rules_find_root(struct file_rules *rules, const char *path)
{
	rules->root = root_function_find(rules->file, path);
}

bool file_rules_has_go(const struct file_rules *rules)
{
	return rules->is_go;
}

uint8_t file_rules_word_bytes(const struct file_rules *rules)
{
	return elf_file_word_bytes(rules->file);
}

size_t file_rules_bytes(const struct file_rules *rules)
{
	return sizeof(*rules) + fde_table_bytes(rules->fdes);
}

void file_rules_release_pages(const struct file_rules *rules)
{
	elf_file_release_pages(rules->file);
}

/* Go's linker writes FDEs too, which say no more than its table, and are slow to unpack. */
static bool is_in_go_text(const struct file_rules *rules, uint64_t elf_vaddr)
{
	return rules->is_go && go_table_spans(&rules->go, elf_vaddr);
}

/* The kernel's signal trampoline within these bounds, or NULL. */
static const struct known_code *find_trampoline(const struct elf_file *file, uint64_t start,
						uint64_t end)
{
	struct cursor code = elf_file_at_vaddr(file, start);

	code = cursor_take(&code,
			   MIN(MIN(end - start, TRAMPOLINE_FDE_BYTES_MAX), cursor_left(&code)));
	for (const struct known_code *known = machine_known_code(); known->size; known++)
		if (known->kind == RULE_SIGNAL && cursor_find(&code, known->bytes, known->size))
			return known;
	return NULL;
}

/*
 * With frame pointers, OCaml's x86-64 tables tell of the push of rbp only as a larger frame, and
 * not at all of its pop. After `pop %rbp`, a `ret` has its return address on top of the stack.
 */
static void mend_return(const struct elf_file *file, uint64_t elf_vaddr, struct rule_span *span)
{
	const struct unwind_rule pushed = rule_of_frame(ARCH_REG_SP, 16, 0);
	struct cursor code;

	if (ARCH_LINK_REG != RULE_NO_REG || memcmp(&span->rule, &pushed, sizeof(pushed)) != 0)
		return;
	code = elf_file_at_vaddr(file, elf_vaddr - 1);
	code = cursor_take(&code, MIN(span->end - elf_vaddr + 1, cursor_left(&code)));
	if (!cursor_find(&code, "\x5d\xc3", 2))
		return;
	span->end = elf_vaddr + (code.pos ?: 1);
	if (!code.pos)
		span->rule.cfa_offset = 8;
}

static int rule_from_tables(struct file_rules *rules, uint64_t elf_vaddr, struct rule_span *span)
{
	const struct known_code *trampoline = NULL;
	struct fde fde;
	int ret;

	if (elf_vaddr >= rules->root.start && elf_vaddr < rules->root.end) {
		*span = (struct rule_span){ rule_of_kind(RULE_TOP, 0), rules->root.end };
		return 0;
	}
	if (is_in_go_text(rules, elf_vaddr))
		return go_rule_at(&rules->go, elf_vaddr, span) ? 0 : -ENOENT;
	ret = fde_table_find(rules->fdes, elf_vaddr, &fde);
	if (ret == -ENOENT && sframe_rule_at(&rules->sframe, elf_vaddr, span, &rules->run.program))
		return 0;
	if (!ret && fde.cie.is_signal_frame)
		trampoline = find_trampoline(rules->file, fde.start, fde.end);
	/* 32-bit signal frames have two layouts, best told apart by the code itself. */
	if (trampoline && trampoline->narrow_regs_offset)
		return -ENOENT;
	if (trampoline)
		*span = (struct rule_span){ rule_of_kind(RULE_SIGNAL, RULE_PLANTED), fde.end };
	else if (ret == -EINVAL)
		*span = (struct rule_span){ rule_of_kind(RULE_DAMAGED, 0), elf_vaddr + 1 };
	else if (!ret)
		*span = cfi_rule_at(&rules->run, &fde, elf_vaddr);
	if (!ret)
		mend_return(rules->file, elf_vaddr, span);
	return ret == -EINVAL ? 0 : ret;
}

int file_rules_from_tables(struct file_rules *rules, uint64_t file_off, struct rule_span *span)
{
	uint64_t elf_vaddr;
	int ret;

	if (!elf_file_off_to_vaddr(rules->file, file_off, &elf_vaddr))
		return -ENOENT;
	elf_file_note_lookup(rules->file);
	ret = rule_from_tables(rules, elf_vaddr, span);
	if (!ret)
		span->end = file_off + MIN(span->end - elf_vaddr, (uint64_t)UINT32_MAX);
	return ret;
}

const struct unwind_op *file_rules_program(const struct file_rules *rules)
{
	return rules->run.program.ops;
}

static bool starts_with(const struct elf_file *file, uint64_t elf_vaddr,
			const struct known_code *known)
{
	struct cursor code = elf_file_at_vaddr(file, elf_vaddr);
	const void *bytes = cursor_bytes(&code, known->size);

	return bytes && !memcmp(bytes, known->bytes, known->size);
}

/* A thread in a system call stands at the instruction after it, so the code's end counts too. */
static bool find_known(const struct elf_file *file, uint64_t ip, bool is_return,
		       struct unwind_rule *rule)
{
	for (const struct known_code *known = machine_known_code(); known->size; known++) {
		uint64_t back = is_return && !known->is_planted ? known->size : 0;

		if (!known->narrow_regs_offset != (elf_file_word_bytes(file) == 8))
			continue;
		for (; back <= known->size; back += is_return ? UINT8_MAX : 1) {
			if (starts_with(file, ip - back, known)) {
				*rule = rule_of_kind(known->kind,
						     known->is_planted ? RULE_PLANTED : 0);
				rule->saved_offset = known->narrow_regs_offset;
				return true;
			}
		}
	}
	return false;
}

bool file_rules_source(const struct file_rules *rules, uint64_t file_off,
		       struct code_source *source, uint64_t *elf_vaddr)
{
	*source = (struct code_source){ .file = rules->file, .fdes = rules->fdes };
	return elf_file_off_to_vaddr(rules->file, file_off, elf_vaddr);
}

struct unwind_rule file_rules_from_code(struct file_rules *rules, uint64_t file_off, bool is_return)
{
	const struct elf_file *file = rules->file;
	struct code_reading reading;
	struct code_source source;
	struct unwind_rule rule;
	struct rule_span next;
	uint64_t elf_vaddr;

	if (!file_rules_source(rules, file_off, &source, &elf_vaddr))
		return rule_of_kind(RULE_UNKNOWN, RULE_GUESSED);
	if (find_known(file, elf_vaddr + is_return, is_return, &rule))
		return rule;
	if (elf_vaddr >= file->header.e_entry && elf_vaddr < machine_entry_end(file))
		return rule_of_kind(RULE_TOP, 0);
	if (is_return && !machine_follows_call(&source, elf_vaddr + 1)) {
		/*
		 * A coroutine's first function returns to the start of one that has no caller.
		 * That is never the program's entry, whose address lies about on many stacks.
		 */
		if (elf_vaddr + 1 != file->header.e_entry &&
		    !rule_from_tables(rules, elf_vaddr + 1, &next) && next.rule.kind == RULE_TOP)
			return rule_of_kind(RULE_TOP, RULE_PLANTED);
		return rule_of_kind(RULE_UNKNOWN, RULE_GUESSED);
	}
	if (elf_file_word_bytes(file) != 8)
		return machine_narrow_rule(file, elf_vaddr + is_return, is_return);
	code_read(&source, elf_vaddr + is_return, is_return, &reading);
	return code_reading_rule(&reading);
}

bool file_rules_ends_call(const struct file_rules *rules, uint64_t file_off)
{
	struct code_source source;
	uint64_t elf_vaddr;

	return file_rules_source(rules, file_off, &source, &elf_vaddr) &&
	       machine_follows_call(&source, elf_vaddr + 1);
}

/*
 * The unwind rules of one file, from whichever source covers each address.
 *
 * Ask file_rules_from_tables() first, which tries Go's function table and then DWARF. Where neither
 * covers the address, file_rules_from_code() reads the instructions. Nothing is cached here: that
 * is rule_cache.h's job.
 */
#pragma once

#include "unwind/code/source.h"
#include "unwind/rules/rule.h"
#include "walk/unwind_op.h"

struct file_rules;

/* Takes over `file`, even when it fails. 0, -ENOEXEC for another processor's code, or -ENOMEM. */
int file_rules_open(struct elf_file *file, struct file_rules **rules);
void file_rules_close(struct file_rules *rules);
DEFINE_CLEANUP(struct file_rules *, file_rules_close);

/* Looks for a function that ends its stacks whatever the tables say (symbols.h). */
void file_rules_find_root(struct file_rules *rules, const char *path);

bool file_rules_has_go(const struct file_rules *rules);
uint8_t file_rules_word_bytes(const struct file_rules *rules);

/* The heap memory that it holds. */
size_t file_rules_bytes(const struct file_rules *rules);

/* Gives back the pages of the file that have been read. */
void file_rules_release_pages(const struct file_rules *rules);

/*
 * From Go's table or an FDE. The span's end is a file offset. Returns 0, -ENOENT if neither covers
 * the offset, or -ENOMEM.
 */
int file_rules_from_tables(struct file_rules *rules, uint64_t file_off, struct rule_span *span);

/* The operations of the RULE_PROGRAM that the last call of that gave. */
const struct unwind_op *file_rules_program(const struct file_rules *rules);

/*
 * For an address that no table covers. `is_return`: it is a return address less one. The rule is of
 * kind RULE_UNKNOWN unless the instructions leave no doubt.
 */
struct unwind_rule file_rules_from_code(struct file_rules *rules, uint64_t file_off,
					bool is_return);

/* The file as a source of instructions, and an offset's address in it. */
bool file_rules_source(const struct file_rules *rules, uint64_t file_off,
		       struct code_source *source, uint64_t *elf_vaddr);

/* Whether a call ends with this byte. */
bool file_rules_ends_call(const struct file_rules *rules, uint64_t file_off);

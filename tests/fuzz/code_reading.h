/* Reads the input as a process's generated code, with whichever processor's reader is included. */
#pragma once

#include "fuzz.h"
#include "unwind/code/search.h"
#include "unwind/machine.h"

/* The code crosses from one page to the next. */
#define CODE_MAPPING 0x10000
#define CODE_ADDR 0x10fe0
#define CODE_MAPPING_END 0x13000

static int read_code(void *ctx, const struct process *process UNUSED, uint64_t runtime_addr,
		     void *data, size_t size)
{
	const struct cursor *input = ctx;
	const uint64_t start = MAX(runtime_addr, (uint64_t)CODE_ADDR);
	const uint64_t end = MIN(runtime_addr + size, CODE_ADDR + input->size);
	struct cursor from = cursor_at(*input, start - CODE_ADDR);

	if (runtime_addr + size > CODE_MAPPING_END)
		return -EFAULT;
	memset(data, 0, size);
	if (start < end)
		cursor_read(&from, (char *)data + (start - runtime_addr), end - start);
	return 0;
}

static void check_rule(const struct unwind_rule *rule)
{
	FUZZ_CHECK(rule->flags & RULE_GUESSED);
	if (rule->kind == RULE_FRAME_POINTER)
		return;
	FUZZ_CHECK(rule->kind == RULE_FRAME && rule->cfa_reg < ARCH_REG_COUNT);
	FUZZ_CHECK(rule->return_reg == RULE_NO_REG || rule->return_reg < ARCH_REG_COUNT);
	/* The caller's frame lies above the stack pointer. */
	FUZZ_CHECK(rule->cfa_reg != ARCH_REG_SP || rule->flags & RULE_CFA_IS_STORED ||
		   rule->cfa_offset >= 0);
}

/* The first byte chooses the instruction, and whether a call returns to it. */
static int fuzz_code_reading(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data + !!size, size - !!size);
	const struct memory_reader memory = { read_code, &input };
	struct process *process with_cleanup(process_freep) = process_new(1, 1);
	struct cache pages with_cleanup(cache_free) = { .max_entries = 8 };
	const struct code_source source = { .process = process, .pages = &pages };
	const uint64_t addr = CODE_ADDR + (size ? data[0] / 2 : 0);
	struct code_reading reading;
	struct unwind_rule rule;

	process->memory = &memory;
	FUZZ_CHECK(!address_space_map(
		&process->mappings,
		&(struct mapping){ .start = CODE_MAPPING, .end = CODE_MAPPING_END }));
	code_read(&source, addr, size && data[0] & 1, &reading);
	FUZZ_CHECK(reading.count <= CODE_CANDIDATES_MAX);
	FUZZ_CHECK(!reading.is_certain || (reading.count == 1 && !reading.never_returns));
	for (size_t i = 0; i < reading.count; i++)
		check_rule(&reading.rules[i].rule);
	if (code_read_from_entry(&source, CODE_ADDR, addr, &rule))
		check_rule(&rule);
	FUZZ_CHECK(!machine_call_target(&source, addr) || addr % 4 ||
		   machine_follows_call(&source, addr));
	machine_follows_clone(&source, addr);
	/* This is slow where it finds no prologue. */
	if (size % 8 == 0)
		code_follows_prologue(&source, addr);
	return 0;
}

/* An ELF file's code and unwind tables. Its rules are followed with its own bytes as the stack. */
#include "base/container/hashmap.h"
#include "elf_mutator.h"
#include "object/disassembler.h"
#include "unwind/rules/file_rules.h"
#include "walk/unwind_program.h"

#define LOOKUPS 32
#define DISASSEMBLED_BYTES 16

struct unwind_memory {
	struct cursor bytes;
};

static bool read_bytes(struct unwind_memory *memory, __u64 addr, void *data, size_t size)
{
	struct cursor at = cursor_at(memory->bytes, addr % (memory->bytes.size + 1));

	cursor_read(&at, data, size);
	return !at.failed;
}

UNWIND_INLINE bool unwind_read_word(struct unwind_memory *memory, __u64 addr, __u64 *word)
{
	return read_bytes(memory, addr, word, sizeof(*word));
}

/* No rule needs it. */
UNWIND_INLINE UNUSED bool unwind_read_code(struct unwind_memory *memory UNUSED, __u64 addr UNUSED,
					   __u64 *code)
{
	*code = 0;
	return false;
}

UNWIND_INLINE bool unwind_read_regs(struct unwind_memory *memory, __u64 addr,
				    struct user_regs *regs)
{
	return read_bytes(memory, addr, regs, sizeof(*regs));
}

static void follow(const struct unwind_rule *rule, struct unwind_memory *memory, uint64_t seed)
{
	struct unwind_state state;
	struct user_regs regs;

	read_bytes(memory, seed, &regs, sizeof(regs));
	unwind_start(&state, &regs, 8, UINT64_MAX);
	if (unwind_step(&state, rule, memory) == UNWIND_GOES_ON)
		unwind_step(&state, rule, memory);
	else
		FUZZ_CHECK(!memcmp(&state.regs, &regs, sizeof(regs)));
}

static void run_program(const struct unwind_rule *rule, const struct unwind_op *ops,
			struct unwind_memory *memory, uint64_t seed)
{
	struct unwind_machine machine = { 0 };
	struct unwind_state state;
	struct user_regs regs;

	read_bytes(memory, seed, &regs, sizeof(regs));
	unwind_start(&state, &regs, 8, UINT64_MAX);
	unwind_program_start(&machine, &state);
	for (int i = 0; i < UNWIND_PROGRAM_STEPS_MAX && machine.next_op < (__u32)rule->op_count;
	     i++)
		unwind_program_run(&machine, &state, memory, ops[machine.next_op]);
	FUZZ_CHECK(machine.next_op <= (__u32)rule->op_count);
	if (unwind_program_end(&machine, &state, rule) != UNWIND_GOES_ON)
		FUZZ_CHECK(!memcmp(&state.regs, &regs, sizeof(regs)));
}

static void disassemble(struct cursor code, bool as_arm64)
{
	static struct disassembler *disassemblers[2];
	struct disassembler **disassembler = &disassemblers[as_arm64];
	const size_t size = MIN(cursor_left(&code), DISASSEMBLED_BYTES);
	const uint8_t *bytes = cursor_bytes(&code, size);
	struct instruction one;

	if (!*disassembler)
		FUZZ_CHECK(!disassembler_new(as_arm64 ? EM_AARCH64 : EM_X86_64, false, disassembler,
					     NULL));
	for (size_t at = 0; at < size; at += one.size_bytes) {
		disassembler_decode(*disassembler, bytes + at, size - at, at, &one);
		FUZZ_CHECK(one.size_bytes && one.size_bytes <= size - at);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct file_rules *rules with_cleanup(file_rules_closep) = NULL;
	struct unwind_memory memory = { cursor_over(data, size) };
	struct elf_file *file = fuzz_elf(data, size);
	const uint64_t choice = hash_bytes(data, size);
	struct rule_span span;
	uint64_t file_off;
	GElf_Shdr text;

	if (!file || file_rules_open(file, &rules))
		return 0;
	if (!elf_file_section(file, ".text", &text) || !text.sh_size || text.sh_size > size)
		text = (GElf_Shdr){ .sh_size = size };
	for (uint64_t i = 0; i < LOOKUPS; i++) {
		file_off = (text.sh_offset + text.sh_size * i / LOOKUPS) % size;
		if (file_rules_from_tables(rules, file_off, &span))
			continue;
		FUZZ_CHECK(span.end > file_off);
		if (span.rule.kind == RULE_PROGRAM)
			run_program(&span.rule, file_rules_program(rules), &memory, file_off);
		else
			follow(&span.rule, &memory, file_off);
	}
	/* Reading code is far slower, so that is done at one place. */
	file_off = (text.sh_offset + choice / 4 % text.sh_size) % size;
	span.rule = file_rules_from_code(rules, file_off, choice & 1);
	follow(&span.rule, &memory, file_off);
	disassemble(cursor_at(memory.bytes, file_off), choice & 2);
	return 0;
}

/* An ELF file whose rules are asked for all over its code, and then followed over its own bytes. */
#include "fuzz.h"
#include "unwind/file_rules.h"
#include "unwind_step.h"

struct unwind_memory {
	struct cursor bytes;
};

static bool read_bytes(struct unwind_memory *memory, __u64 addr, void *data, size_t size)
{
	struct cursor at = cursor_at(memory->bytes, addr % memory->bytes.size);

	cursor_read(&at, data, size);
	return !at.failed;
}

UNWIND_INLINE bool unwind_read_word(struct unwind_memory *memory, __u64 addr, __u64 *word)
{
	return read_bytes(memory, addr, word, sizeof(*word));
}

UNWIND_INLINE bool unwind_read_regs(struct unwind_memory *memory, __u64 addr,
				    struct user_regs *regs)
{
	return read_bytes(memory, addr, regs, sizeof(*regs));
}

UNWIND_INLINE bool unwind_read_code(struct unwind_memory *memory, __u64 addr, __u64 *code)
{
	return read_bytes(memory, addr, code, sizeof(*code));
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct file_rules *rules with_cleanup(file_rules_closep) = NULL;
	struct unwind_memory memory = { cursor_over(data, size) };
	void *image = size ? malloc(size) : NULL;
	struct elf_file *file;

	if (!image || elf_file_adopt(memcpy(image, data, size), size, &file) ||
	    file_rules_open(file, &rules))
		return 0;
	for (uint64_t file_off = 0; file_off < size; file_off += 1 + size / 200) {
		struct rule_span span;

		if (!file_rules_from_tables(rules, file_off, &span))
			FUZZ_CHECK(span.end > file_off);
		else if (file_off % 31 == size % 31) /* reading code is far slower */
			span.rule = file_rules_from_code(rules, file_off, file_off % 2);
		else
			continue;
		follow(&span.rule, &memory, file_off);
	}
	return 0;
}

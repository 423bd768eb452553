#include "unwind/machine.h"

#ifdef ARCH_ARM64

#include "unwind/arm64/instruction.h"
#include "unwind/code/search.h"

#define ENTRY_INSTRUCTIONS_MAX 48

#define NUMBER_OF_CLONE 220
#define NUMBER_OF_CLONE3 435
#define CLONE_INSTRUCTIONS_MAX 8
#define CLONE_CHILD_INSTRUCTIONS_MAX 4 /* that a new thread runs in its parent's code */

/* Addresses have 48 bits unless a program asks for more. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

bool machine_runs(const struct elf_file *file)
{
	return file->header.e_machine == EM_AARCH64 && elf_file_word_bytes(file) == 8;
}

uint8_t machine_reg(uint64_t dwarf_reg, uint8_t word_bytes UNUSED)
{
	return dwarf_reg < ARCH_REG_COUNT ? (uint8_t)dwarf_reg : RULE_NO_REG;
}

uint64_t machine_code_mask(void)
{
#ifdef __aarch64__
	/* xpaclri clears the bits that are left for a signature. Old processors skip it. */
	register uint64_t link __asm__("x30") = ADDRESS_MASK;

	__asm__("hint #7" : "+r"(link));
	return link;
#else
	return ADDRESS_MASK;
#endif
}

bool machine_follows_call(const struct code_source *source, uint64_t addr)
{
	struct cursor code = code_source_at(source, addr - 4);
	int64_t distance;

	return addr % 4 == 0 && arm64_flow_of(cursor_u32(&code), &distance) == ARM64_CALL;
}

uint64_t machine_call_target(const struct code_source *source, uint64_t addr)
{
	struct cursor code = code_source_at(source, addr - 4);
	const uint32_t word = cursor_u32(&code);

	if ((word & 0xfc000000) != 0x94000000) /* bl */
		return 0;
	return addr - 4 + (uint64_t)((int32_t)(word << 6) >> 4);
}

const struct known_code *machine_known_code(void)
{
	static const struct known_code known[] = {
		/* mov x8, #SYS_rt_sigreturn; svc #0 */
		{ "\x68\x11\x80\xd2\x01\0\0\xd4", 8, RULE_SIGNAL, true, 0 },
		/* Where glibc's makecontext() ends: nop or bti c; mov x0, x19; cbnz x0 */
		{ "\x1f\x20\x03\xd5\xe0\x03\x13\xaa\xc0\xf9\xff\xb5", 12, RULE_TOP, true, 0 },
		{ "\x5f\x24\x03\xd5\xe0\x03\x13\xaa\xc0\xf9\xff\xb5", 12, RULE_TOP, true, 0 },
		/* A new thread in musl's clone(): ldp x1, x0, [sp], #16; blr x1 */
		{ "\xe1\x03\xc1\xa8\x20\0\x3f\xd6", 8, RULE_TOP, false, 0 },
		{ 0 },
	};

	return known;
}

uint64_t machine_entry_end(const struct elf_file *file)
{
	struct cursor code = elf_file_at_vaddr(file, file->header.e_entry);
	bool has_call = false;

	for (int i = 0; i < ENTRY_INSTRUCTIONS_MAX; i++) {
		int64_t distance;
		const enum arm64_flow flow = arm64_flow_of(cursor_u32(&code), &distance);

		has_call |= flow == ARM64_CALL;
		if (flow != ARM64_NEXT && flow != ARM64_CALL && flow != ARM64_BRANCH)
			return has_call ? file->header.e_entry + code.pos : 0;
	}
	return 0;
}

struct unwind_rule machine_narrow_rule(const struct elf_file *file UNUSED,
				       uint64_t elf_vaddr UNUSED, bool is_return UNUSED)
{
	return rule_of_kind(RULE_UNKNOWN, RULE_GUESSED);
}

bool machine_follows_clone(const struct code_source *source, uint64_t addr)
{
	uint32_t before[CLONE_INSTRUCTIONS_MAX];
	bool is_clone = false;

	code_source_before(source, addr, before, sizeof(before));
	for (size_t i = 0; i < ARRAY_SIZE(before); i++) {
		if (before[i] ==
		    0x910003e1) /* mov x1, sp: vfork() passes the stack that it is on */
			return false;
		if ((before[i] & 0x7fe0001f) == 0x52800008) /* mov x8, #N */
			is_clone = (before[i] >> 5 & 0xffff) == NUMBER_OF_CLONE ||
				   (before[i] >> 5 & 0xffff) == NUMBER_OF_CLONE3;
		if (before[i] == 0xd4000001 && is_clone) /* svc #0 */
			return i + CLONE_CHILD_INSTRUCTIONS_MAX >= ARRAY_SIZE(before);
	}
	return false;
}

/* clone() also serves as fork(), with no stack in x1. For clone3(), that holds a size. */
bool machine_is_new_thread(const struct user_regs *regs)
{
	return !regs->r[0] && regs->r[1];
}

/* What C calls lays out its frame by hand, and differently in each release. */
static struct rule_span read_crosscall_rule(const struct elf_file *file, uint64_t elf_vaddr)
{
	const uint64_t start = ALIGN_DOWN(elf_vaddr, 4);
	struct code_reading reading;

	code_read(&(struct code_source){ .file = file }, start, false, &reading);
	return (struct rule_span){ code_reading_rule(&reading), start + 4 };
}

/* The link register lies at the bottom of the prologue's frame, and the frame pointer below that.
 */
struct rule_span machine_go_rule(const struct go_frame *frame, uint64_t elf_vaddr)
{
	struct rule_span span = { rule_of_frame(ARCH_REG_SP, frame->bytes, 0), frame->end };
	struct saved_regs saved = saved_regs_all(SAVED_SAME);

	if (!frame->bytes)
		return span;
	if (!strcmp(frame->name, "crosscall2"))
		return read_crosscall_rule(frame->file, elf_vaddr);
	span.rule.return_reg = RULE_NO_REG;
	span.rule.return_offset = -frame->prologue_bytes;
	saved.offsets[ARCH_SAVED_FP] = span.rule.return_offset - 8;
	rule_set_saved(&span.rule, &saved, 8);
	return span;
}

int32_t machine_go_fp_offset(const struct go_frame *frame)
{
	return frame->prologue_bytes + 8;
}

int32_t machine_go_goroutine_offset(struct cursor code UNUSED)
{
	return 0;
}

#endif

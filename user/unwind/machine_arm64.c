#include "unwind/machine.h"

#ifdef ARCH_ARM64

#define INSTRUCTIONS_MAX 256
#define ENTRY_INSTRUCTIONS_MAX 48

/* Addresses have 48 bits unless a program asks for more. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

static bool is_call(uint32_t word)
{
	/* bl; blr and its authenticating forms */
	return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
}

static bool is_jump(uint32_t word)
{
	return (word & 0xfc000000) == 0x14000000;
}

/* br and ret */
static bool is_computed_jump(uint32_t word)
{
	return (word & 0xfebff000) == 0xd61f0000;
}

/* ret; or br x16 or x17, which end a PLT entry or a veneer */
static bool leaves(uint32_t word)
{
	return word == 0xd65f03c0 || (word & ~0x20U) == 0xd61f0200;
}

/* add or sub with sp as its target; a load or store, of one or two, that writes back to sp */
static bool moves_sp(uint32_t word)
{
	return (word & 0xbf80001f) == 0x9100001f || (word & 0xbfe0001f) == 0x8b20001f ||
	       (word & 0x3a8003e0) == 0x288003e0 || (word & 0x3b2007e0) == 0x380007e0;
}

/* ldp with x30 as either target; ldr x30 */
static bool loads_link(uint32_t word)
{
	bool is_pair = (word & 0xfe400000) == 0xa8400000;

	return ((is_pair || (word & 0xfec00000) == 0xf8400000) && (word & 31) == ARCH_REG_LR) ||
	       (is_pair && (word >> 10 & 31) == ARCH_REG_LR);
}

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
	/* xpaclri clears the bits that this kernel leaves for a signature; old processors skip it.
	 */
	register uint64_t link __asm__("x30") = ADDRESS_MASK;

	__asm__("hint #7" : "+r"(link));
	return link;
#else
	return ADDRESS_MASK;
#endif
}

bool machine_follows_call(const struct elf_file *file, uint64_t elf_vaddr)
{
	struct cursor code = elf_file_at_vaddr(file, elf_vaddr - 4);

	return elf_vaddr % 4 == 0 && is_call(cursor_u32(&code));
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
		uint32_t word = cursor_u32(&code);

		has_call |= is_call(word);
		if (is_jump(word) || is_computed_jump(word) || !word)
			return has_call ? file->header.e_entry + code.pos : 0;
	}
	return 0;
}

/* Whether the code leaves, or starts its frame, before it touches the stack or link register. */
static bool has_no_frame(const struct elf_file *file, uint64_t elf_vaddr)
{
	for (int i = 0; i < INSTRUCTIONS_MAX; i++) {
		struct cursor code = elf_file_at_vaddr(file, elf_vaddr);
		uint32_t word = cursor_u32(&code);

		if (leaves(word) || arch_frame_stage(word) == FRAME_ABSENT)
			return true;
		if (!word || is_call(word) || is_computed_jump(word) || moves_sp(word) ||
		    loads_link(word))
			break;
		elf_vaddr += is_jump(word) ? (uint64_t)((int32_t)(word << 6) >> 4) : 4;
	}
	return false;
}

struct unwind_rule machine_read_rule(const struct elf_file *file, uint64_t elf_vaddr,
				     bool is_return)
{
	if (!is_return && has_no_frame(file, elf_vaddr))
		return rule_of_frame(ARCH_REG_SP, 0, RULE_GUESSED);
	/* As for generated code, the step tells a frame that is half made by its instruction. */
	return rule_of_kind(RULE_FRAME_POINTER, RULE_GUESSED | RULE_GENERATED);
}

/* The link register lies at the bottom of a frame, and the caller's frame pointer below that. */
struct unwind_rule machine_go_rule(const char *name, int32_t frame_bytes)
{
	struct unwind_rule rule = rule_of_frame(ARCH_REG_SP, frame_bytes, 0);
	struct saved_regs saved = saved_regs_all(SAVED_SAME);

	if (!frame_bytes)
		return rule;
	rule.return_reg = RULE_NO_REG;
	/* What C calls lays out its own frame, with the record on top. */
	rule.return_offset = strcmp(name, "crosscall2") ? -frame_bytes : -8;
	saved.offsets[ARCH_SAVED_FP] = rule.return_offset - 8;
	rule_set_saved(&rule, &saved, 8);
	return rule;
}

int32_t machine_go_fp_offset(int32_t frame_bytes)
{
	return frame_bytes + 8;
}

int32_t machine_go_goroutine_offset(struct cursor code UNUSED)
{
	return 0;
}

#endif

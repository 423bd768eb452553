#include "unwind/machine.h"

#ifdef ARCH_X86_64

#include "unwind/x86/instruction.h"

#define CALL_BYTES_MAX 7 /* without prefixes */
#define ENTRY_INSTRUCTIONS_MAX 32

/* From the instruction that loads clone()'s number to the last that its child runs there. */
#define CLONE_BYTES_MAX 64
#define CLONE_CHILD_BYTES_MAX 14
#define REG_RAX 0
#define REG_RSI 4

bool machine_runs(const struct elf_file *file)
{
	return file->header.e_machine == (elf_file_word_bytes(file) == 8 ? EM_X86_64 : EM_386);
}

uint8_t machine_reg(uint64_t dwarf_reg, uint8_t word_bytes)
{
	/* eax, ecx, edx, ebx, esp, ebp, esi, edi, eip */
	static const uint8_t i386_regs[] = {
		0, 2, 1, 3, ARCH_REG_SP, ARCH_REG_FP, 4, 5, ARCH_REG_IP
	};

	if (word_bytes == 4)
		return dwarf_reg < ARRAY_SIZE(i386_regs) ? i386_regs[dwarf_reg] : RULE_NO_REG;
	return dwarf_reg < ARCH_REG_COUNT ? (uint8_t)dwarf_reg : RULE_NO_REG;
}

uint64_t machine_code_mask(void)
{
	return UINT64_MAX;
}

bool machine_follows_call(const struct code_source *source, uint64_t addr)
{
	struct x86_instruction instruction;
	uint8_t before[CALL_BYTES_MAX];

	code_source_before(source, addr, before, sizeof(before));
	for (size_t size = 2; size <= CALL_BYTES_MAX; size++) {
		struct cursor code = cursor_over(before + sizeof(before) - size, size);

		if (x86_instruction_read(&code, &instruction) && code.pos == size &&
		    (instruction.opcode == 0xe8 ||
		     (instruction.opcode == 0xff && (instruction.reg & 7) == 2)))
			return true;
	}
	return false;
}

uint64_t machine_call_target(const struct code_source *source, uint64_t addr)
{
	uint8_t call[5];
	int32_t distance;

	code_source_before(source, addr, call, sizeof(call));
	memcpy(&distance, call + 1, sizeof(distance));
	return call[0] == 0xe8 ? addr + (uint64_t)distance : 0;
}

const struct known_code *machine_known_code(void)
{
	static const struct known_code known[] = {
		/* mov $SYS_rt_sigreturn,%rax; syscall */
		{ "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9, RULE_SIGNAL, true, 0 },
		{ "\xb8\x0f\0\0\0\x0f\x05", 7, RULE_SIGNAL, true, 0 },
		/* Where glibc's makecontext() ends: mov %rbx,%rsp; mov (%rsp),%rdi */
		{ "\x48\x89\xdc\x48\x8b\x3c\x24", 7, RULE_TOP, true, 0 },
		{ "\xf3\x0f\x1e\xfa\x48\x89\xdc\x48\x8b\x3c\x24", 11, RULE_TOP, true, 0 },
		/* A new thread in musl's clone(): xor %ebp,%ebp; pop %rdi; call *%r9 */
		{ "\x31\xed\x5f\x41\xff\xd1", 6, RULE_TOP, false, 0 },
		/* 32-bit: mov $SYS_sigreturn,%eax; int $0x80, without and with the pop before it */
		{ "\xb8\x77\0\0\0\xcd\x80", 7, RULE_SIGNAL, true, 16 },
		{ "\x58\xb8\x77\0\0\0\xcd\x80", 8, RULE_SIGNAL, true, 20 },
		/* 32-bit: mov $SYS_rt_sigreturn,%eax; int $0x80 */
		{ "\xb8\xad\0\0\0\xcd\x80", 7, RULE_SIGNAL, true, 176 },
		{ 0 },
	};

	return known;
}

uint64_t machine_entry_end(const struct elf_file *file)
{
	const struct code_source source = { .file = file };
	struct cursor code = code_source_at(&source, file->header.e_entry);
	uint64_t last_call_end = 0;
	struct path path;
	struct flow flow;

	path_start(&path, file->header.e_entry);
	for (int i = 0; i < ENTRY_INSTRUCTIONS_MAX; i++) {
		machine_run(&source, &code, &path, &flow);
		if (flow.kind == FLOW_CALL)
			last_call_end = path.addr;
		/* Its last call never returned, and this is the next function. */
		else if (flow.kind == FLOW_BRANCH || flow.kind == FLOW_RETURN)
			break;
		else if (flow.kind != FLOW_NEXT && flow.kind != FLOW_PROLOGUE)
			return last_call_end ? path.addr : 0;
	}
	return last_call_end;
}

/* Only the thunk that tells a function its own address is known: mov (%esp),%reg; ret */
struct unwind_rule machine_narrow_rule(const struct elf_file *file, uint64_t elf_vaddr,
				       bool is_return)
{
	struct cursor code = elf_file_at_vaddr(file, elf_vaddr);
	uint32_t bytes = cursor_u32(&code);

	if (!is_return && ((bytes & 0xffffc7ff) == 0xc324048b || (bytes & 0xff) == 0xc3))
		return rule_of_narrow_frame(4, RULE_GUESSED);
	return rule_of_kind(RULE_UNKNOWN, RULE_GUESSED);
}

bool machine_follows_clone(const struct code_source *source, uint64_t addr)
{
	uint8_t before[CLONE_BYTES_MAX];
	const uint8_t *call;
	size_t size;

	code_source_before(source, addr, before, sizeof(before));
	call = memmem(before + sizeof(before) - CLONE_CHILD_BYTES_MAX, CLONE_CHILD_BYTES_MAX,
		      "\x0f\x05", 2);
	size = call ? (size_t)(call - before) : 0;
	/* The number is loaded to eax, or by musl to al. */
	return memmem(before, size, "\xb8\xb3\x01\0\0", 5) ||
	       memmem(before, size, "\xb8\x38\0\0\0", 5) ||
	       memmem(before, size, "\x31\xc0\xb0\x38", 4);
}

/* clone() also serves as fork(), with no stack in rsi. For clone3(), that holds a size. */
bool machine_is_new_thread(const struct user_regs *regs)
{
	return !regs->r[REG_RAX] && regs->r[REG_RSI];
}

struct rule_span machine_go_rule(const struct go_frame *frame, uint64_t elf_vaddr UNUSED)
{
	struct rule_span span = { rule_of_frame(ARCH_REG_SP, frame->bytes + 8, 0), frame->end };
	struct saved_regs saved = saved_regs_all(SAVED_SAME);

	if (frame->bytes)
		saved.offsets[ARCH_SAVED_FP] = -16;
	rule_set_saved(&span.rule, &saved, 8);
	return span;
}

int32_t machine_go_fp_offset(const struct go_frame *frame UNUSED)
{
	return 16;
}

int32_t machine_go_goroutine_offset(struct cursor code)
{
	static const uint8_t store[] = { 0x48, 0x89, 0x7c, 0x24 }; /* mov %rdi,N(%rsp) */

	if (!cursor_find(&code, store, sizeof(store)))
		return -1;
	cursor_skip(&code, sizeof(store));
	return cursor_u8(&code);
}

#endif

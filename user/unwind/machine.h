/*
 * What the making of unwind rules needs to know of the processor: its registers, its call
 * instruction, and the code that compilers, C libraries and Go's runtime hold for it.
 *
 * The folders x86 and arm64 each implement all of it, and a build has one of them. The walk
 * itself knows the processor only through walk/unwind_rule.h.
 */
#pragma once

#include "unwind/code/path.h"
#include "unwind/code/source.h"

/* Whether the file's code runs on this processor, as 64-bit or as 32-bit code. */
bool machine_runs(const struct elf_file *file);

/* The place in struct user_regs of a register in DWARF's numbering, or RULE_NO_REG. */
uint8_t machine_reg(uint64_t dwarf_reg, uint8_t word_bytes);

/* The bits of a return address that are not a signature. */
uint64_t machine_code_mask(void);

/* Whether a call instruction ends just before the address. */
bool machine_follows_call(const struct code_source *source, uint64_t addr);

/* The target of that call if it is a direct one, else 0. */
uint64_t machine_call_target(const struct code_source *source, uint64_t addr);

/* Code that is known by its bytes. */
struct known_code {
	const char *bytes;
	uint8_t size;
	uint8_t kind;	 /* enum unwind_rule_kind */
	bool is_planted; /* its first byte is used as a return address */
	/* Set for 32-bit signal trampolines alone: from the stack pointer to the registers. */
	uint8_t narrow_regs_offset;
};

/* Ends with one of size zero. */
const struct known_code *machine_known_code(void);

/* The end of the code that runs straight on from the entry point, if it calls anything; else 0. */
uint64_t machine_entry_end(const struct elf_file *file);

/* Applies the instruction at the start of `code` to a path, and moves both past it. */
void machine_run(const struct code_source *source, struct cursor *code, struct path *path,
		 struct flow *flow);

/* Tells a new path what the instructions just before it did: end a frame, or start a switch. */
void machine_look_behind(const struct code_source *source, struct path *path);

/* The end of the nearest prologue before an address that sets the frame pointer; or 0. */
uint64_t machine_find_prologue(const struct code_source *source, uint64_t addr);

/* The rule for 32-bit code without tables, whose paths are not followed; mostly RULE_UNKNOWN. */
struct unwind_rule machine_narrow_rule(const struct elf_file *file, uint64_t elf_vaddr,
				       bool is_return);

/* Whether the system call clone() or clone3() lies just before the address. */
bool machine_follows_clone(const struct code_source *source, uint64_t addr);

/* Whether a thread that stands at such an address is the new one, on a stack of its own. */
bool machine_is_new_thread(const struct user_regs *regs);

/* A Go function's frame, as its table gives it for a stretch of its code. */
struct go_frame {
	const struct elf_file *file;
	const char *name;
	uint64_t start, end;	/* ELF addresses of the stretch */
	int32_t bytes;		/* by which the function has moved the stack pointer */
	int32_t prologue_bytes; /* of those; assembly may move it further around a call */
};

/* `elf_vaddr` lies in the frame's stretch. */
struct rule_span machine_go_rule(const struct go_frame *frame, uint64_t elf_vaddr);

/* From the frame pointer of such a function to its CFA. */
int32_t machine_go_fp_offset(const struct go_frame *frame);

/* Where runtime.asmcgocall, whose code this is, keeps the goroutine in its frame; or -1. */
int32_t machine_go_goroutine_offset(struct cursor code);

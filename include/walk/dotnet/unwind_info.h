/*
 * The shape of a function's frame at one address, from Windows' unwind information for x86-64.
 *
 * That describes only the prologue, as a list of codes that undo it, last instruction first. An
 * epilogue is known by its instructions, whose form is fixed: one that frees the frame, pops, and a
 * return or a jump. A method that took over a running frame (on-stack replacement) has that frame's
 * prologue among its codes, so one step leaves both.
 */
#pragma once

#include "walk/dotnet/search.h"

#define DOTNET_UNWIND_VERSION 1
#define DOTNET_UNWIND_VERSION_MASK 0x07
#define DOTNET_UNWIND_CHAINED 0x20 /* the cold part of a function that is split */
#define DOTNET_FRAME_OFFSET_UNIT 16

enum clr_unwind_op {
	CLR_UNWIND_PUSH = 0,
	CLR_UNWIND_ALLOCATE_LARGE = 1,
	CLR_UNWIND_ALLOCATE_SMALL = 2,
	CLR_UNWIND_SET_FP = 3,
	CLR_UNWIND_SAVE = 4,
	CLR_UNWIND_SAVE_FAR = 5,
	CLR_UNWIND_SET_FP_LARGE = 11, /* CoreCLR's own */
};

/* Registers go by their numbers in instructions here, not by DWARF's. */
#define DOTNET_RBX 3
#define DOTNET_RBP 5
#define DOTNET_R12 12

UNWIND_INLINE void dotnet_note_saved(struct dotnet_search *search, __u64 reg, __s64 offset)
{
	__u64 index = reg == DOTNET_RBP	  ? 0
		      : reg == DOTNET_RBX ? 1
		      : reg >= DOTNET_R12 ? reg - DOTNET_R12 + 2
					  : DOTNET_SAVED_COUNT;

	UNWIND_OPAQUE(index);
	if (index >= DOTNET_SAVED_COUNT)
		return;
	search->saved_at[index] = offset;
	search->saved_mask |= 1ULL << index;
}

UNWIND_INLINE void dotnet_undo_push(struct dotnet_search *search, __u64 reg)
{
	dotnet_note_saved(search, reg, search->offset);
	search->offset += sizeof(__u64);
}

/* How many slots a code takes with its operand; 0 for one that the JIT compiler does not write. */
UNWIND_INLINE __u64 dotnet_code_slots(__u32 op, __u32 info)
{
	switch (op) {
	case CLR_UNWIND_PUSH:
	case CLR_UNWIND_ALLOCATE_SMALL:
	case CLR_UNWIND_SET_FP:
		return 1;
	case CLR_UNWIND_ALLOCATE_LARGE:
		return info ? 3 : 2;
	case CLR_UNWIND_SAVE:
		return 2;
	case CLR_UNWIND_SAVE_FAR:
	case CLR_UNWIND_SET_FP_LARGE:
		return 3;
	default:
		return 0;
	}
}

/* A slot is the end of its instruction in the prologue, then the operation, then its register. */
DOTNET_STAGE int dotnet_undo_next_code(struct dotnet_search *search)
{
	__u64 at, slots;
	__s64 operand;
	__u32 op, info;

	if (!search)
		return DOTNET_BROKEN;
	at = search->next;
	if (at == search->header.slot_count)
		return DOTNET_FOUND;
	UNWIND_OPAQUE(at);
	if (at >= DOTNET_UNWIND_SLOTS_MAX)
		return DOTNET_BROKEN;
	op = search->slots[at] >> 8 & 0xf;
	info = search->slots[at] >> 12;
	slots = dotnet_code_slots(op, info);
	search->next += slots;
	if (!slots || search->next > search->header.slot_count)
		return DOTNET_BROKEN;
	if ((search->slots[at] & 0xff) > search->ip - search->base - search->function.start)
		return DOTNET_GOES_ON;
	operand = slots == 2 ? search->slots[at + 1] * (__s64)sizeof(__u64)
			     : search->slots[at + 1] | (__s64)search->slots[at + 2] << 16;
	if (op == CLR_UNWIND_PUSH) {
		dotnet_undo_push(search, info);
	} else if (op == CLR_UNWIND_ALLOCATE_SMALL) {
		search->offset += (info + 1) * (__s64)sizeof(__u64);
	} else if (op == CLR_UNWIND_ALLOCATE_LARGE) {
		search->offset += operand;
	} else if (op == CLR_UNWIND_SAVE || op == CLR_UNWIND_SAVE_FAR) {
		dotnet_note_saved(search, info, search->offset + operand);
	} else {
		if ((search->header.frame_reg_and_offset & 0xf) != DOTNET_RBP || search->saved_mask)
			return DOTNET_BROKEN;
		search->frame.flags |= DOTNET_FRAME_FROM_FP;
		search->offset = -DOTNET_FRAME_OFFSET_UNIT *
				 (slots == 1 ? search->header.frame_reg_and_offset >> 4 : operand);
	}
	return DOTNET_GOES_ON;
}

DOTNET_STAGE int dotnet_undo_prologue(struct dotnet_search *search)
{
	__u64 addr, count;

	if (!search)
		return DOTNET_BROKEN;
	addr = search->base + search->function.unwind_info;
	if (!DOTNET_READ(search, search->header, addr) ||
	    (search->header.version_and_flags &
	     (DOTNET_UNWIND_VERSION_MASK | DOTNET_UNWIND_CHAINED)) != DOTNET_UNWIND_VERSION)
		return DOTNET_BROKEN;
	count = search->header.slot_count;
	UNWIND_OPAQUE(count);
	if (count > DOTNET_UNWIND_SLOTS_MAX ||
	    (count && !dotnet_read(search, search->slots, count * sizeof(*search->slots),
				   addr + sizeof(search->header))))
		return DOTNET_BROKEN;
	return DOTNET_REPEAT(dotnet_undo_next_code, search, DOTNET_UNWIND_SLOTS_MAX + 1);
}

DOTNET_STAGE int dotnet_undo_next_pop(struct dotnet_search *search)
{
	__u64 at, is_extended;
	__u8 opcode;

	if (!search)
		return DOTNET_BROKEN;
	at = search->next;
	UNWIND_OPAQUE(at);
	if (at >= DOTNET_EPILOGUE_BYTES - 1)
		return DOTNET_BROKEN;
	is_extended = search->code[at] == 0x41;
	opcode = is_extended ? search->code[at + 1] : search->code[at];
	if ((opcode & 0xf8) != 0x58)
		return DOTNET_FOUND;
	dotnet_undo_push(search, is_extended << 3 | (opcode & 7));
	search->next += 1 + is_extended;
	return DOTNET_GOES_ON;
}

/* Whether the instruction is a return or a tail call. */
UNWIND_INLINE bool dotnet_is_leaving(const struct dotnet_search *search)
{
	const __u8 *code = search->code;
	__s32 distance;
	__u64 target;

	if (code[0] == 0xc3 || (code[0] == 0xff && code[1] == 0x25))
		return true;
	/* A needless prefix tells a tail call from the jump of a switch. */
	if ((code[0] & 0xf8) == 0x48 && code[1] == 0xff && (code[2] & 0x38) == 0x20)
		return true;
	/* Precompiled code makes no direct tail calls, but may jump to its own cold part. */
	if (code[0] != 0xe9 || search->frame.code != DOTNET_CODE_COMPILED)
		return false;
	__builtin_memcpy(&distance, code + 1, sizeof(distance));
	target = search->ip + 1 + sizeof(distance) + (__u64)(__s64)distance - search->base;
	return target <= search->function.start || target >= search->function.end;
}

/* DOTNET_ABSENT if the frame is still whole. Only an epilogue has pops. */
DOTNET_STAGE int dotnet_undo_epilogue(struct dotnet_search *search)
{
	__u64 size;

	if (!search)
		return DOTNET_BROKEN;
	size = search->base + search->function.end - search->ip;
	UNWIND_OPAQUE(size);
	if (size > sizeof(search->code))
		size = sizeof(search->code);
	__builtin_memset(search->code, 0, sizeof(search->code));
	if (!dotnet_read(search, search->code, size, search->ip) ||
	    DOTNET_REPEAT(dotnet_undo_next_pop, search, DOTNET_EPILOGUE_BYTES) != DOTNET_FOUND)
		return DOTNET_BROKEN;
	return search->next || dotnet_is_leaving(search) ? DOTNET_FOUND : DOTNET_ABSENT;
}

/* Fills in the frame's offsets, for the function that the search has found. */
DOTNET_STAGE int dotnet_find_shape(struct dotnet_search *search)
{
	int progress = DOTNET_ABSENT;

	if (!search)
		return DOTNET_BROKEN;
	search->next = search->saved_mask = 0;
	search->offset = 0;
	if (search->is_interrupted)
		progress = dotnet_undo_epilogue(search);
	if (progress == DOTNET_ABSENT)
		progress = dotnet_undo_prologue(search);
	if (progress != DOTNET_FOUND)
		return DOTNET_BROKEN;
	search->frame.cfa_offset = search->offset + (__s64)sizeof(__u64);
	for (int i = 0; i < DOTNET_SAVED_COUNT; i++) {
		const __u64 words =
			(__u64)(search->frame.cfa_offset - search->saved_at[i]) / sizeof(__u64);

		if (!(search->saved_mask >> i & 1))
			continue;
		if (!words || words > 0xff)
			return DOTNET_BROKEN;
		search->frame.saved[i] = (__u8)words;
	}
	return DOTNET_FOUND;
}

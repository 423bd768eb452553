/*
 * The step over a frame of .NET code: dotnet_find_frame(), and then dotnet_step().
 *
 * The search takes some twenty reads, so both BPF and userspace remember its result for each
 * address, unless the frame is collectible.
 */
#pragma once

#include "walk/dotnet/code_map.h"
#include "walk/dotnet/unwind_info.h"
#include "walk/unwind_step.h"

/* The stub that resolves an interface call pushes the most: three words. */
#define DOTNET_STUB_WORDS_MAX 4

#define DOTNET_PAGE_BYTES 4096

/*
 * Tells a method from a later one at its address, by its token or the start of its name. It is 0
 * if the method cannot be read.
 */
DOTNET_STAGE __u32 dotnet_method_cookie(struct dotnet_search *search, __u64 addr)
{
	struct clr_method method;
	__u32 cookie = 1;
	__u64 size;

	if (!search || !DOTNET_READ(search, method, addr))
		return 0;
	if ((method.flags & CLR_METHOD_KIND_MASK) != CLR_METHOD_KIND_DYNAMIC)
		return (method.token_low & CLR_TOKEN_PART_MASK) + 1;
	if (!DOTNET_READ(search, addr, addr + search->layout.dynamic_method_name))
		return 0;
	size = DOTNET_PAGE_BYTES - addr % DOTNET_PAGE_BYTES;
	UNWIND_OPAQUE(size);
	if (size > sizeof(search->name))
		size = sizeof(search->name);
	__builtin_memset(search->name, 0, sizeof(search->name));
	if (!dotnet_read(search, search->name, size, addr))
		return 0;
	for (__u32 i = 0; i < sizeof(search->name) && search->name[i]; i++)
		cookie = (cookie ^ search->name[i]) * 0x01000193; /* FNV's prime */
	return cookie;
}

/* Sets `frame` for `ip`. DOTNET_ABSENT if the runtime has not listed that code. */
UNWIND_INLINE int dotnet_find_frame(struct dotnet_search *search)
{
	int progress;

	search->frame = (struct dotnet_frame){ 0 };
	if (search->layout.write_barrier_addr &&
	    search->ip - search->layout.write_barrier_addr < DOTNET_PAGE_BYTES) {
		search->frame.code = DOTNET_CODE_WRITE_BARRIER;
		return DOTNET_FOUND;
	}
	progress = dotnet_find_function(search);
	if (progress != DOTNET_FOUND || search->frame.code == DOTNET_CODE_STUB)
		return progress;
	if (search->frame.code == DOTNET_CODE_COMPILED &&
	    search->frame.flags & DOTNET_FRAME_COLLECTIBLE)
		search->frame.cookie = dotnet_method_cookie(search, search->frame.method);
	return dotnet_find_shape(search);
}

/* Looks for a call that ends at the address. */
DOTNET_STAGE int dotnet_find_call(struct dotnet_search *search, __u64 addr)
{
	/* An indirect call is 0xff and a ModRM byte, and has one of these lengths. */
	const __u32 lengths = 1 << 2 | 1 << 3 | 1 << 4 | 1 << 6 | 1 << 7;
	__u8 code[8];

	if (!search || !DOTNET_READ(search, code, addr - sizeof(code)))
		return DOTNET_BROKEN;
	for (__u32 length = 2; length < sizeof(code); length++) {
		if (lengths >> length & 1 && code[sizeof(code) - length] == 0xff &&
		    (code[sizeof(code) - length + 1] & 0x38) == 0x10)
			return DOTNET_FOUND;
	}
	return code[sizeof(code) - 5] == 0xe8 ? DOTNET_FOUND : DOTNET_ABSENT;
}

/*
 * To stop a thread for a collection, the runtime may put the start of a function of its own in the
 * place of a method's return address. The true one is then not on the stack.
 */
UNWIND_INLINE bool dotnet_is_hijacked(struct dotnet_search *search, __u64 ip)
{
	return ip >= search->layout.start && ip < search->layout.end &&
	       dotnet_find_call(search, ip) == DOTNET_ABSENT;
}

/* A stub has no unwind information, and keeps the saved registers as they are. */
UNWIND_INLINE enum unwind_end dotnet_leave_stub(struct dotnet_search *search,
						struct unwind_state *state,
						struct unwind_memory *memory)
{
	__u64 slot = state->regs.r[ARCH_REG_SP], ip = 0;

	for (int i = 0; i < DOTNET_STUB_WORDS_MAX; i++) {
		if (!unwind_read_word(memory, slot, &ip))
			return UNWIND_UNREADABLE;
		slot += sizeof(ip);
		if (dotnet_is_hijacked(search, ip))
			break;
		if (dotnet_find_call(search, ip) == DOTNET_FOUND) {
			unwind_move(state, ip, slot, 0);
			return UNWIND_GOES_ON;
		}
	}
	return UNWIND_BAD_FRAME;
}

/* Moves `state` to the caller of the search's `frame`. */
UNWIND_INLINE enum unwind_end dotnet_step(struct dotnet_search *search, struct unwind_state *state,
					  struct unwind_memory *memory, struct frame_note *note)
{
	const struct dotnet_frame *frame = &search->frame;
	__u64 cfa = state->regs.r[ARCH_REG_SP], ip = 0;

	/* No call returns to a stub, so the code that was there has been freed. */
	if (frame->code >= DOTNET_CODE_STUB && !state->is_interrupted)
		return UNWIND_BAD_RULE;
	note->words[DOTNET_NOTE_METHOD] = frame->method;
	note->words[DOTNET_NOTE_SECTION] = frame->section;
	note->words[DOTNET_NOTE_KIND] =
		frame->code | (__u64)frame->flags << 8 | (__u64)frame->cookie << 32;
	if (frame->code >= DOTNET_CODE_STUB)
		return dotnet_leave_stub(search, state, memory);
	if (frame->flags & DOTNET_FRAME_FROM_FP) {
		const enum unwind_end end = unwind_fetch_reg(state, memory, ARCH_REG_FP, &cfa);

		if (end != UNWIND_GOES_ON)
			return end;
	}
	cfa += (__u64)frame->cfa_offset;
	if (cfa <= state->regs.r[ARCH_REG_SP])
		return UNWIND_BAD_FRAME;
	if (!unwind_read_word(memory, cfa - sizeof(ip), &ip))
		return UNWIND_UNREADABLE;
	if (dotnet_is_hijacked(search, ip))
		return UNWIND_BAD_FRAME;
	for (int i = 0; i < DOTNET_SAVED_COUNT; i++) {
		if (frame->saved[i])
			state->saved_at[i] = cfa - frame->saved[i] * sizeof(ip);
	}
	unwind_move(state, ip, cfa, 0);
	return UNWIND_GOES_ON;
}

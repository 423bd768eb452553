/*
 * The memory that a walk in userspace reads, behind the functions that walk/unwind_state.h asks
 * for.
 *
 * Mostly that is the sample's copy of the stack, and what was sent from beyond it. For a
 * thread that is still blocked it is the thread's own stack, read one piece at a time. It notes
 * which addresses were read, so that BPF can be told to send those next time.
 */
#pragma once

#include "base/io/cursor.h"
#include "proc/process.h"
#include "walk/unwind_state.h"
#include "wire/records.h"
#include "wire/walk_tables.h"

struct unwind_memory {
	const struct process *process;
	const unsigned char *bytes; /* the copy, or else `piece` */
	uint64_t start, size;	    /* of `bytes`, in the process */
	uint32_t absent_pieces;	    /* as in struct sample_record */
	uint8_t word_bytes;	    /* 4 in a 32-bit process */
	bool is_in_place;	    /* it reads the thread's own stack, one `piece` at a time */
	uint64_t failed_addr;	    /* of the last read that failed */
	const struct outer_word *outer_words; /* single words from beyond the copy */
	size_t outer_count;
	bool used_outer_word;
	struct cursor far; /* the sample's PART_FAR_MEMORY, at the piece that was last used */
	bool used_far_memory;
	/* The low halves of the first addresses that were read, as in struct walk_slots. */
	size_t asked_count;
	uint32_t asked[WALK_SLOTS_MAX];
	unsigned char piece[STACK_PIECE_BYTES];
};

void stack_memory_start(struct unwind_memory *memory, const struct process *process,
			const struct sample_record *sample);

/* From now on it reads the thread's own stack, as that is at the time. */
void stack_memory_leave_copy(struct unwind_memory *memory);

/* On failure it sets `failed_addr`. */
bool stack_memory_read(struct unwind_memory *memory, uint64_t addr, void *data, size_t size);

/* Whether the copy was meant to hold the address. */
static inline bool stack_memory_spans(const struct unwind_memory *memory, uint64_t addr)
{
	return addr - memory->start < memory->size;
}

static inline void stack_memory_note(struct unwind_memory *memory, uint64_t addr)
{
	if (memory->asked_count < WALK_SLOTS_MAX)
		memory->asked[memory->asked_count++] = (uint32_t)ALIGN_DOWN(addr, 8);
}

UNWIND_INLINE bool unwind_read_word(struct unwind_memory *memory, __u64 addr, __u64 *word)
{
	uint64_t offset = addr - memory->start;

	if (offset < memory->size && memory->size - offset >= 8 && memory->word_bytes == 8 &&
	    !memory->absent_pieces) {
		stack_memory_note(memory, addr);
		memcpy(word, memory->bytes + offset, 8);
		return true;
	}
	*word = 0;
	return stack_memory_read(memory, addr, word, memory->word_bytes);
}

UNWIND_INLINE bool unwind_read_regs(struct unwind_memory *memory, __u64 addr,
				    struct user_regs *regs)
{
	return stack_memory_read(memory, addr, regs, sizeof(*regs));
}

/* Generated code seldom changes in the moment between a sample and its walk. */
UNWIND_INLINE bool unwind_read_code(struct unwind_memory *memory, __u64 addr, __u64 *code)
{
	return !memory->process->ended_ns &&
	       !process_read_memory(memory->process, addr, code, sizeof(*code));
}

#include "unwind/stack_memory.h"

void stack_memory_leave_copy(struct unwind_memory *memory)
{
	memory->is_in_place = true;
	memory->bytes = memory->piece;
	memory->size = memory->outer_count = memory->absent_pieces = 0;
	memory->far = cursor_over(NULL, 0);
}

void stack_memory_start(struct unwind_memory *memory, const struct process *process,
			const struct sample_record *sample)
{
	const struct sample_part copy = sample_part(sample, PART_STACK);
	const struct sample_part outer = sample_part(sample, PART_OUTER_WORDS);
	const struct sample_part far = sample_part(sample, PART_FAR_MEMORY);

	memory->process = process;
	memory->is_in_place = memory->used_outer_word = memory->used_far_memory = false;
	memory->far = cursor_over(far.data, far.bytes);
	memory->bytes = copy.data;
	memory->start = sample->stack_addr;
	memory->size = MIN(copy.bytes, SAMPLE_PERF_STACK_BYTES_MAX);
	memory->absent_pieces = sample->absent_pieces;
	memory->outer_words = outer.data;
	memory->outer_count = MIN(outer.bytes / sizeof(struct outer_word), SAMPLE_OUTER_WORDS_MAX);
	memory->word_bytes = sample->flags & SAMPLE_32_BIT ? 4 : 8;
	memory->failed_addr = memory->asked_count = 0;
	if (sample->flags & SAMPLE_STILL_BLOCKED)
		stack_memory_leave_copy(memory);
}

/* Makes `bytes` hold the address, if it can be had. */
static bool reach(struct unwind_memory *memory, uint64_t addr)
{
	if (stack_memory_spans(memory, addr))
		return !(memory->absent_pieces >>
				 (addr / STACK_PIECE_BYTES - memory->start / STACK_PIECE_BYTES) &
			 1);
	if (!memory->is_in_place)
		return false;
	memory->start = ALIGN_DOWN(addr, STACK_PIECE_BYTES);
	memory->size = STACK_PIECE_BYTES;
	if (process_read_memory(memory->process, memory->start, memory->piece, memory->size))
		memory->size = 0;
	return memory->size;
}

/* Searches the pieces from the cursor on. */
static const void *find_far_bytes(struct unwind_memory *memory, struct cursor pieces, uint64_t addr)
{
	while (cursor_left(&pieces)) {
		const struct cursor here = pieces;
		const unsigned char *bytes;
		struct far_piece piece;

		cursor_read(&pieces, &piece, sizeof(piece));
		bytes = cursor_bytes(&pieces, piece.bytes);
		if (bytes && addr - piece.addr < piece.bytes && !((piece.addr | piece.bytes) % 8)) {
			memory->far = here;
			memory->used_far_memory = true;
			return bytes + (addr - piece.addr);
		}
	}
	return NULL;
}

/* The bytes from the address to the end of its word, or NULL. */
static const void *find_bytes(struct unwind_memory *memory, uint64_t addr)
{
	const void *far;

	if (reach(memory, addr))
		return memory->bytes + (addr - memory->start);
	/* A walk goes up the stack, and so mostly needs the same piece or the next. */
	far = find_far_bytes(memory, memory->far, addr)
		      ?: find_far_bytes(memory, cursor_at(memory->far, 0), addr);
	if (far)
		return far;
	for (size_t i = 0; i < memory->outer_count; i++) {
		if (memory->outer_words[i].addr == ALIGN_DOWN(addr, 8)) {
			memory->used_outer_word = true;
			return (const char *)&memory->outer_words[i].value + addr % 8;
		}
	}
	return NULL;
}

bool stack_memory_read(struct unwind_memory *memory, uint64_t addr, void *data, size_t size)
{
	for (size_t done = 0, part; done < size; done += part, addr += part) {
		const void *bytes = find_bytes(memory, addr);

		if (!bytes) {
			memory->failed_addr = addr;
			return false;
		}
		stack_memory_note(memory, addr);
		part = MIN(size - done, 8 - addr % 8);
		if (stack_memory_spans(memory, addr))
			part = MIN(part, memory->size - (addr - memory->start));
		memcpy((char *)data + done, bytes, part);
	}
	return true;
}

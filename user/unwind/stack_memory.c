#include "unwind/stack_memory.h"

void stack_memory_start(struct unwind_memory *memory, const struct process *process,
			const struct sample_record *sample)
{
	memory->process = process;
	memory->is_in_place = sample->flags & SAMPLE_STILL_BLOCKED;
	memory->bytes = memory->is_in_place ? memory->piece : sample_stack(sample);
	memory->start = sample->stack_addr;
	memory->size = memory->is_in_place ? 0 : MIN(sample->stack_bytes, SAMPLE_STACK_BYTES_MAX);
	memory->absent_pieces = memory->is_in_place ? 0 : sample->absent_pieces;
	memory->word_bytes = sample->flags & SAMPLE_32_BIT ? 4 : 8;
	memory->failed_addr = 0;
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

bool stack_memory_read(struct unwind_memory *memory, uint64_t addr, void *data, size_t size)
{
	for (size_t done = 0, part; done < size; done += part, addr += part) {
		if (!reach(memory, addr)) {
			memory->failed_addr = addr;
			return false;
		}
		part = MIN(size - done, STACK_PIECE_BYTES - addr % STACK_PIECE_BYTES);
		part = MIN(part, memory->size - (addr - memory->start));
		memcpy((char *)data + done, memory->bytes + (addr - memory->start), part);
	}
	return true;
}

#include "unwind/frame_chain.h"

struct cursor frame_chain_from(const struct sample_record *sample, struct unwind_memory *memory,
			       uint64_t record_addr)
{
	const struct sample_part part = sample_part(sample, PART_FRAME_CHAIN);
	struct cursor chain = cursor_over(part.data, part.bytes);
	uint64_t addr = sample->regs.r[ARCH_REG_FP];

	cursor_skip(&chain, sizeof(uint64_t)); /* the leaf's own address */
	while (cursor_left(&chain) && addr != record_addr) {
		uint64_t next = 0;

		if (!stack_memory_read(memory, addr, &next, memory->word_bytes))
			return cursor_over(NULL, 0);
		addr = next;
		cursor_skip(&chain, sizeof(uint64_t));
	}
	return chain;
}

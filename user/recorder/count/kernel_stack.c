#include "recorder/count/kernel_stack.h"

#include <fnmatch.h>

#include "base/text/text.h"
#include "symbols/kernel/namer.h"

struct kernel_frame {
	uint32_t location;
	bool is_entry;	 /* see is_entry_code() */
	bool is_tracing; /* it lies between a tracepoint and its users, if there are several */
};

int kernel_stack_init(struct kernel_stack *stack, struct kernel_symbols *symbols)
{
	*stack = (struct kernel_stack){ .symbols = symbols,
					.namer = kernel_namer_new(symbols),
					.known = HASHMAP_INIT(uint64_t, struct kernel_frame) };
	return stack->namer ? 0 : -ENOMEM;
}

void kernel_stack_free(struct kernel_stack *stack)
{
	namer_unref(stack->namer);
	hashmap_free(&stack->known);
}

/* Where an interrupt or a fault enters the kernel, on x86-64 and arm64. */
static bool is_entry_code(const char *name)
{
	static const char *const patterns[] = {
		"asm_sysvec_*", "asm_exc_*",   "asm_*_interrupt", "asm_fred_entrypoint_kernel",
		"el1h_64_irq",	"el1h_64_fiq", "el1h_64_sync",
	};

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (*name == *patterns[i] && !fnmatch(patterns[i], name, 0))
			return true;
	return false;
}

static int find_frame(struct kernel_stack *stack, struct locator *locator, uint64_t runtime_addr,
		      uint64_t time_ns, struct kernel_frame *frame)
{
	struct kernel_frame *known = hashmap_get(&stack->known, &runtime_addr);

	if (known) {
		*frame = *known;
		return 0;
	}
	if (locator_add_code(locator,
			     &(struct code_frame){ .namer = stack->namer,
						   .kind = FRAME_KERNEL,
						   .runtime_addr = runtime_addr,
						   .time_ns = time_ns },
			     &frame->location))
		return -ENOMEM;
	frame->is_entry = is_entry_code(locator->naming.symbol.name ?: "");
	frame->is_tracing = starts_with(locator->naming.symbol.name ?: "", "__traceiter_");
	known = hashmap_put(&stack->known, &runtime_addr, NULL);
	if (known)
		*known = *frame;
	return 0;
}

int kernel_stack_locate(struct kernel_stack *stack, struct locator *locator,
			const struct sample_record *sample, u32_vec *locations)
{
	const uint64_t generation = kernel_symbols_generation(stack->symbols);
	const bool is_wait = sample_is_wait(sample);
	const bool is_probe = sample->header.source >= SOURCE_PROBE;
	const struct sample_part part = sample_part(sample, PART_KERNEL_FRAMES);
	const __u64 *addresses = part.data;
	const size_t count = part.bytes / sizeof(*addresses);
	const size_t first =
		is_wait ? kernel_symbols_count_scheduler_frames(stack->symbols, addresses, count)
			: 0;
	bool is_return = is_wait || sample_is_waker(sample);

	if (generation != stack->generation)
		hashmap_clear(&stack->known);
	stack->generation = generation;
	for (size_t i = first; i < count; i++) {
		struct kernel_frame frame;

		if (find_frame(stack, locator, addresses[i] - is_return, sample->header.time_ns,
			       &frame) ||
		    (!(is_probe && frame.is_tracing) && vec_push(locations, frame.location)))
			return -ENOMEM;
		/* Interrupted code made no call, and may be at its function's first byte. */
		is_return = !frame.is_entry;
	}
	return 0;
}

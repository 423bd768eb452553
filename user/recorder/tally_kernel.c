/* A sample's kernel frames, named as of its time. */
#include <fnmatch.h>

#include "recorder/tally_parts.h"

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

static int name_kernel_frame(struct tally *tally, uint64_t runtime_addr, uint64_t time_ns,
			     struct kernel_frame *frame)
{
	struct profile_location location = { .kind = FRAME_KERNEL };
	struct kernel_symbol symbol;
	int ret = 0;

	location.cause =
		kernel_symbols_lookup(tally->context->kernel, runtime_addr, time_ns, &symbol);
	if (symbol.module[0]) {
		location.offset = symbol.module_off;
		ret = tally_add_mapping(tally, symbol.module, &symbol.build_id, 0, NULL,
					&location.mapping);
	}
	if (!ret && !location.cause)
		ret = tally_add_name(tally, symbol.name, NULL, 0, &location.lines);
	frame->is_entry = is_entry_code(symbol.name);
	return ret ?: profile_add_location(tally->profile, &location, &frame->location);
}

static int find_kernel_frame(struct tally *tally, uint64_t runtime_addr, uint64_t time_ns,
			     struct kernel_frame *frame)
{
	struct kernel_frame *known = hashmap_get(&tally->kernel_frames, &runtime_addr);
	int ret;

	if (known) {
		*frame = *known;
		return 0;
	}
	ret = name_kernel_frame(tally, runtime_addr, time_ns, frame);
	known = ret ? NULL : hashmap_put(&tally->kernel_frames, &runtime_addr, NULL);
	if (known)
		*known = *frame;
	return ret;
}

int tally_push_kernel_frames(struct tally *tally, const struct sample_record *sample)
{
	const uint64_t generation = kernel_symbols_generation(tally->context->kernel);
	const bool is_wait = sample_is_wait(sample);
	const struct sample_part part = sample_part(sample, PART_KERNEL_FRAMES);
	const __u64 *addresses = part.data;
	const size_t count = part.bytes / sizeof(*addresses);
	const size_t first = is_wait ? kernel_symbols_count_scheduler_frames(tally->context->kernel,
									     addresses, count)
				     : 0;
	bool is_return = is_wait;

	if (generation != tally->kernel_generation)
		hashmap_clear(&tally->kernel_frames);
	tally->kernel_generation = generation;
	for (size_t i = first; i < count; i++) {
		struct kernel_frame frame;
		int ret = find_kernel_frame(tally, addresses[i] - is_return, sample->header.time_ns,
					    &frame);

		if (ret)
			return ret;
		tally->stack.items[tally->stack.len++] = frame.location;
		/* Interrupted code made no call, and may be at its function's first byte. */
		is_return = !frame.is_entry;
	}
	return 0;
}

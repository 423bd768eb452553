// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* HotSpot's BPF part: runs the step of walk/hotspot/step.h on the current task. */
#include "runtime/step.h"

#define HOTSPOT_FUNCTION __noinline

/* Methods, classes and names lie in a few: metaspace, the shared archive and the C heap. */
#define KNOWN_MAPPINGS 16

/* The mappings that this sample has read from. A guessed pointer must not lead into a device. */
struct hotspot_memory {
	__u64 time_ns;
	__u64 count;
	struct user_mapping mappings[KNOWN_MAPPINGS];
};

#include "walk/hotspot/step.h"

RUNTIME_LAYOUTS(struct hotspot_layout);
PART_NEEDS_POINTER_ARGUMENTS;

/* One for each slot of scratch space. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct hotspot_walker);
} hotspot_walkers SEC(".maps");

__noinline int hotspot_may_read(struct hotspot_memory *memory, __u64 addr, __u64 size)
{
	struct user_mapping *mapping;

	if (!memory || addr < STACK_PIECE_BYTES || addr > WALKED_ADDRESS_MASK)
		return false;
	for (__u32 i = 0; i < KNOWN_MAPPINGS && i < memory->count; i++) {
		if (user_mapping_holds(&memory->mappings[i], addr))
			return !memory->mappings[i].is_device &&
			       size <= memory->mappings[i].end - addr;
	}
	mapping = &memory->mappings[memory->count++ % KNOWN_MAPPINGS];
	mapping->end = mapping->start;
	return user_mapping_allows(mapping, addr, size);
}

UNWIND_INLINE bool hotspot_read(struct hotspot_walker *walker, void *data, __u64 size, __u64 addr)
{
	return user_read_unchecked(data, size, addr);
}

UNWIND_INLINE bool hotspot_read_checked(struct hotspot_walker *walker, void *data, __u64 size,
					__u64 addr)
{
	return hotspot_may_read(&walker->memory, addr, size) &&
	       user_read_unchecked(data, size, addr);
}

static __always_inline enum unwind_end step(__u32 slot, const struct hotspot_layout *layout,
					    struct unwind_state *state, struct unwind_memory *stack,
					    struct frame_note *note)
{
	struct hotspot_walker *walker = bpf_map_lookup_elem(&hotspot_walkers, &slot);
	const struct scratch *scratch = scratch_at(slot);

	if (!walker || !scratch)
		return UNWIND_BAD_RULE;
	if (walker->memory.time_ns != scratch->sample.header.time_ns) {
		walker->memory.time_ns = scratch->sample.header.time_ns;
		walker->memory.count = walker->trusted_sp = 0;
		walker->layout = *layout;
	}
	return hotspot_step(walker, state, stack, note);
}

STEP_PROGRAMS(step);

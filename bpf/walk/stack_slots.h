/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Sends single words of a stack that is too large to copy. Outer frames seldom move, so the words
 * that recent walks read are likely to finish this one, whatever code its leaf is in.
 */
#pragma once

#include "loop.h"
#include "scratch.h"
#include "walk/user_memory.h"
#include "wire/walk_tables.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << WALK_THREAD_BITS);
	__type(key, __u32);
	__type(value, struct walk_slots);
} walk_slots SEC(".maps");

static __always_inline const struct walk_slots *stack_slots_owned_by(__u64 owner)
{
	const __u32 index = walk_slots_index(owner);
	const struct walk_slots *slots = bpf_map_lookup_elem(&walk_slots, &index);

	return slots && slots->owner == owner ? slots : NULL;
}

static __always_inline const struct walk_slots *stack_slots_of(const struct sample_record *sample)
{
	return stack_slots_owned_by(walk_slots_owner(sample));
}

/* Appends the `index`th slot, if it lies between the copy and `top`. Returns whether to go on. */
__noinline int stack_slot_copy(__u32 slot, __u64 index, __u64 top, struct user_mapping *mapping)
{
	struct scratch *scratch = scratch_at(slot);
	const struct walk_slots *slots = scratch ? stack_slots_of(&scratch->sample) : NULL;
	struct outer_word *word;
	__u64 addr;

	barrier_var(index);
	if (!slots || !mapping || index >= WALK_SLOTS_MAX || index >= slots->count)
		return false;
	addr = scratch->sample.stack_addr + scratch->state.copy_bytes;
	addr = (addr + (__u32)(slots->addrs[index] - (__u32)addr)) & ~7ULL;
	if (addr >= top)
		return true;
	word = scratch_room(scratch, sizeof(*word));
	if (!word)
		return false;
	word->addr = addr;
	if (!user_read(mapping, &word->value, sizeof(word->value), addr))
		return true;
	scratch_commit(scratch, sizeof(*word));
	return scratch_part_bytes(scratch) < SAMPLE_OUTER_WORDS_MAX * sizeof(*word);
}

struct slot_loop {
	struct user_mapping mapping;
	__u64 top;
	__u32 slot;
};

static long stack_slot_next(__u32 index, struct slot_loop *loop)
{
	return stack_slot_copy(loop->slot, index, loop->top, &loop->mapping) ? 0 : 1;
}
DEFINE_LOOP(stack_slot_next, struct slot_loop, WALK_SLOTS_MAX, LOOP_BATCH_SMALL);

/* Follows the copy. `top` is a multiple of 8. */
__noinline int stack_slots_copy(__u32 slot, __u64 top, const struct user_mapping *mapping)
{
	struct slot_loop loop = { .top = top, .slot = slot };
	struct scratch *scratch = scratch_at(slot);

	if (!settings.walk || !scratch || !mapping)
		return 0;
	loop.mapping = *mapping;
	scratch_begin_part(scratch);
	LOOP(stack_slot_next, slot, WALK_SLOTS_MAX, &loop);
	scratch_end_part(scratch, PART_OUTER_WORDS);
	return 0;
}

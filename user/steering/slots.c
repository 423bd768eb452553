#include "steering/slots.h"

static bool holds(const __u32 *addrs, size_t count, __u32 addr)
{
	for (size_t i = 0; i < count; i++)
		if (addrs[i] == addr)
			return true;
	return false;
}

/* What BPF has for the sample's thread. */
static struct walk_slots slots_of(const struct bpf_tables *tables,
				  const struct sample_record *sample)
{
	const __u64 owner = walk_slots_owner(sample);
	const __u32 index = walk_slots_index(owner);
	struct walk_slots slots;

	if (!bpf_tables_get(tables, TABLE_WALK_SLOTS, &index, &slots) || slots.owner != owner)
		return (struct walk_slots){ .owner = owner };
	return slots;
}

static void send_slots(const struct bpf_tables *tables, const struct walk_slots *slots)
{
	const __u32 index = walk_slots_index(slots->owner);

	bpf_tables_put(tables, TABLE_WALK_SLOTS, &index, slots);
}

void bpf_slots_add(const struct bpf_tables *tables, const struct sample_record *sample,
		   const struct unwind_hints *hints)
{
	const struct walk_slots old = slots_of(tables, sample);
	struct walk_slots slots = old;
	size_t new_count;

	slots.count = 0;
	for (size_t i = hints->read_count; i-- > 0;)
		if (!holds(slots.addrs, slots.count, hints->read_addrs[i]))
			slots.addrs[slots.count++] = hints->read_addrs[i];
	new_count = slots.count;
	for (size_t i = 0; i < old.count && slots.count < WALK_SLOTS_MAX; i++)
		if (!holds(slots.addrs, new_count, old.addrs[i]))
			slots.addrs[slots.count++] = old.addrs[i];
	send_slots(tables, &slots);
}

void bpf_slots_add_other_stack(const struct bpf_tables *tables, const struct sample_record *sample,
			       uint64_t runtime_addr)
{
	struct walk_slots slots = slots_of(tables, sample);

	for (size_t i = 0; i < WALK_OTHER_STACKS_MAX; i++)
		if (runtime_addr - slots.other_stacks[i] < WALK_OTHER_STACK_BYTES)
			return;
	memmove(slots.other_stacks + 1, slots.other_stacks,
		sizeof(slots.other_stacks) - sizeof(*slots.other_stacks));
	/* The next walk may enter that stack at a greater depth. */
	slots.other_stacks[0] = ALIGN_DOWN(runtime_addr, STACK_PIECE_BYTES) - STACK_PIECE_BYTES;
	send_slots(tables, &slots);
}

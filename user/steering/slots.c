#include "steering/slots.h"

static bool holds(const __u32 *addrs, size_t count, __u32 addr)
{
	for (size_t i = 0; i < count; i++)
		if (addrs[i] == addr)
			return true;
	return false;
}

void bpf_slots_add(const struct bpf_tables *tables, const struct sample_record *sample,
		   const struct unwind_hints *hints)
{
	struct walk_slots old, slots = { .owner = walk_slots_owner(sample) };
	const __u32 index = walk_slots_index(slots.owner);
	size_t new_count;

	if (!bpf_tables_get(tables, TABLE_WALK_SLOTS, &index, &old) || old.owner != slots.owner)
		old.count = 0;
	for (size_t i = hints->read_count; i-- > 0;)
		if (!holds(slots.addrs, slots.count, hints->read_addrs[i]))
			slots.addrs[slots.count++] = hints->read_addrs[i];
	new_count = slots.count;
	for (size_t i = 0; i < old.count && slots.count < WALK_SLOTS_MAX; i++)
		if (!holds(slots.addrs, new_count, old.addrs[i]))
			slots.addrs[slots.count++] = old.addrs[i];
	bpf_tables_put(tables, TABLE_WALK_SLOTS, &index, &slots);
}

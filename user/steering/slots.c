#include "steering/slots.h"

#define LINK_REACH_BYTES 512 /* from a saved stack pointer to the return address there */
#define HOLE_BYTES_MIN (64 * KIB)
#define HOLE_MARGIN_BYTES (4 * KIB) /* a frame saves registers at either end */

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

/* The inside of the largest frame, unless a walk has just needed that very memory. */
static void find_hole(struct walk_slots *slots, const struct unwind_hints *hints)
{
	const bool was_wrong =
		hints->failed_addr - slots->hole_start < slots->hole_end - slots->hole_start;
	uint64_t largest = HOLE_BYTES_MIN;

	slots->hole_start = slots->hole_end = 0;
	for (size_t i = 1; !was_wrong && i < hints->count; i++) {
		const uint64_t low = hints->frames[i - 1].sp, high = hints->frames[i].sp;

		if (high > low && high - low > largest) {
			largest = high - low;
			slots->hole_start = low + HOLE_MARGIN_BYTES;
			slots->hole_end = high - HOLE_MARGIN_BYTES;
		}
	}
}

void bpf_slots_add(const struct bpf_tables *tables, const struct sample_record *sample,
		   const struct unwind_hints *hints)
{
	const struct walk_slots old = slots_of(tables, sample);
	struct walk_slots slots = old;
	size_t new_count;

	find_hole(&slots, hints);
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

void bpf_slots_add_link(const struct bpf_tables *tables, const struct sample_record *sample,
			const struct unwind_hints *hints)
{
	const struct sample_part copy = sample_part(sample, PART_STACK);
	const uint64_t *words = copy.data;

	if (!hints->count || sample->flags & (SAMPLE_COPY_CUT | SAMPLE_ON_FIBER))
		return;
	for (size_t i = (hints->frames[hints->count - 1].sp - sample->stack_addr) / sizeof(*words);
	     i < copy.bytes / sizeof(*words); i++) {
		if (words[i] && hints->failed_addr - words[i] < LINK_REACH_BYTES) {
			send_slots(tables, &(struct walk_slots){
						   .owner = walk_slots_program(sample),
						   .link_depth = copy.bytes - i * sizeof(*words) });
			return;
		}
	}
}

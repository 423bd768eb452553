#include "proc/rewind.h"

static bool overlaps(const struct address_space *space, const struct mapping *mapping)
{
	const struct mapping *next = address_space_next(space, mapping->start, 0);

	return next && next->start < mapping->end;
}

int address_space_rewind(struct address_space *present, const struct address_space *known,
			 const struct address_space *later, uint64_t time_ns)
{
	struct address_space reading with_cleanup(address_space_clear) =
		address_space_copy(present);
	const bool is_first_reading = !known->generation;

	if (is_first_reading && !later->count)
		return 0;
	address_space_clear(present);
	address_space_for_each(mapping, &reading, 0) {
		const struct mapping *old = address_space_find_covering(known, mapping);
		struct mapping kept = *mapping;

		if (!old && mapping->object && overlaps(later, mapping))
			continue;
		if (!is_first_reading)
			kept.since_ns = old ? old->since_ns : time_ns;
		if (address_space_map(present, &kept))
			return -ENOMEM;
	}
	return 0;
}

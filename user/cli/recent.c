#include "cli/recent.h"

#include "profile/merge.h"
#include "profile/range.h"

int recent_add(struct recent *recent, struct profile *profile)
{
	uint64_t kept_ns = profile->health.sampling_ns;
	size_t old = recent->parts.len;

	if (vec_push(&recent->parts, profile)) {
		profile_free(profile);
		return -ENOMEM;
	}
	for (; old; old--) {
		const struct profile *part = recent->parts.items[old - 1];
		const uint64_t part_ns = part->health.sampling_ns;

		/* A part that cannot be cut stays if most of it is recent. */
		if (kept_ns + (part->timeline.is_kept ? 0 : part_ns / 2) >= recent->length_ns)
			break;
		kept_ns += part_ns;
	}
	for (size_t i = 0; i < old; i++)
		profile_free(recent->parts.items[i]);
	vec_remove(&recent->parts, 0, old);
	return 0;
}

static int cut_oldest(struct profile **oldest, uint64_t excess_ns, struct error *err)
{
	const struct time_range range = { (*oldest)->meta.start_ns + excess_ns, UINT64_MAX, false };

	return range_select(oldest, range, err);
}

int recent_sum(const struct recent *recent, struct profile **sum, struct error *err)
{
	struct profile *made with_cleanup(profile_freep) = profile_new();
	uint64_t all_ns = 0;
	int ret = made ? 0 : -ENOMEM;

	vec_for_each(part, &recent->parts)
		all_ns += (*part)->health.sampling_ns;
	for (size_t i = 0; !ret && i < recent->parts.len; i++) {
		ret = profile_merge(made, recent->parts.items[i], err);
		if (!ret && !i && made->timeline.is_kept && all_ns > recent->length_ns)
			ret = cut_oldest(&made, all_ns - recent->length_ns, err);
	}
	if (!ret)
		*sum = take_ptr(made);
	return ret;
}

void recent_clear(struct recent *recent)
{
	vec_for_each(part, &recent->parts)
		profile_free(*part);
	vec_free(&recent->parts);
}

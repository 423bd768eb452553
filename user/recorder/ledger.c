#include "recorder/ledger.h"

#include <math.h>

#include "profile/merge.h"
#include "profile/view/unnamed.h"

struct settling {
	struct ledger *ledger;
	bool has_lost_unmaps; /* so no mapping is known to live */
};

static void add_leak(void *ctx, const struct leak *leak)
{
	const struct settling *settling = ctx;
	const int64_t weight = llround(leak->weight);
	struct profile *profile;

	if (leak->block.mapped_bytes && settling->has_lost_unmaps)
		return;
	profile = settling->ledger->profiles.items[leak->site.profile];
	profile->samples.items[leak->site.sample].count++;
	profile->samples.items[leak->site.sample].weight += weight;
	profile->total_count++;
	profile->total_weight += weight;
	timeline_add(profile, (struct timeline_event){ .time_ns = leak->time_ns,
						       .weight = weight,
						       .cpu = leak->cpu,
						       .sample = leak->site.sample,
						       .count = 1 });
}

static int merge_leaks(struct profile *into, struct profile *from)
{
	auto_free bool *is_freed = calloc(from->samples.len + 1, sizeof(*is_freed));

	if (!is_freed)
		return -ENOMEM;
	for (size_t i = 0; i < from->samples.len; i++)
		is_freed[i] = !from->samples.items[i].count;
	return profile_merge_with(into, from,
				  &(struct merge_options){ .dropped_samples = is_freed }, NULL);
}

int ledger_settle(struct ledger *ledger, struct worker *worker, struct profile *profile,
		  uint32_t source, uint64_t anchor_ns)
{
	const struct profile_meta run = profile->meta;
	int ret = 0;

	vec_for_each(part, &ledger->profiles) {
		vec_for_each(sample, &(*part)->samples)
			*sample = (struct profile_sample){ sample->stack, sample->labels,
							   .source = source };
		(*part)->total_count = (*part)->total_weight = 0;
		(*part)->meta.start_ns = run.start_ns;
		(*part)->meta.duration_ns = run.duration_ns;
	}
	worker_visit_leaks(worker, add_leak,
			   &(struct settling){ ledger, profile->health.causes[CAUSE_UNMAP_LOST] });
	vec_for_each(part, &ledger->profiles) {
		timeline_anchor(*part, anchor_ns);
		ret = ret ?: merge_leaks(profile, *part);
	}
	profile->meta.duration_ns = run.duration_ns;
	unnamed_recount(profile);
	ledger_free(ledger);
	return ret;
}

void ledger_free(struct ledger *ledger)
{
	vec_for_each(profile, &ledger->profiles)
		profile_free(*profile);
	vec_free(&ledger->profiles);
}

#include "recorder/count/gaps.h"

static struct walk **walk_at(const struct gaps *gaps, size_t index)
{
	return &gaps->walks[(gaps->first + index) % GAPS_WALKS_MAX];
}

static uint64_t time_of(const struct walk *walk)
{
	return walk->sample->header.time_ns;
}

static void drop_oldest(struct gaps *gaps)
{
	gaps->dropped_ns = time_of(*walk_at(gaps, 0));
	walk_unref(*walk_at(gaps, 0));
	gaps->first++;
	gaps->count--;
}

void gaps_free(struct gaps *gaps)
{
	while (gaps->count)
		drop_oldest(gaps);
	free(take_ptr(gaps->walks));
}

int gaps_add_walk(struct gaps *gaps, const struct walk *walk)
{
	struct walk *kept;

	if (!gaps->walks)
		gaps->walks = calloc(GAPS_WALKS_MAX, sizeof(struct walk *));
	kept = gaps->walks ? walk_keep(walk) : NULL;
	if (!kept)
		return -ENOMEM;
	while (gaps->count == GAPS_WALKS_MAX ||
	       (gaps->count && time_of(*walk_at(gaps, 0)) + GAPS_AGE_MAX_NS < time_of(walk)))
		drop_oldest(gaps);
	*walk_at(gaps, gaps->count++) = kept;
	return 0;
}

static double factor_of(const struct probe_gap_record *gap, uint32_t tid)
{
	for (size_t i = 0; i < gap->thread_count; i++) {
		if (gap->threads[i].tid == tid)
			return gap->threads[i].factor;
	}
	return gap->factor;
}

void gaps_fill(struct gaps *gaps, const struct probe_gap_record *gap)
{
	const uint64_t from_ns = MAX(gap->from_ns, gaps->dropped_ns);
	double stretch;

	if (from_ns >= gap->to_ns)
		return;
	stretch = (double)(gap->to_ns - gap->from_ns) / (double)(gap->to_ns - from_ns);
	for (size_t i = 0; i < gaps->count; i++) {
		const struct walk *walk = *walk_at(gaps, i);
		const struct sample_record *sample = walk->sample;
		double *owed = &gaps->remainders[sample->header.source];
		int64_t weight;

		if (time_of(walk) < from_ns || time_of(walk) > gap->to_ns)
			continue;
		*owed += (double)sample->weight * (double)sample_count(sample) * stretch *
			 factor_of(gap, sample->tid);
		weight = (int64_t)MIN(*owed, (double)(INT64_MAX / 4));
		*owed -= (double)weight;
		if (weight)
			gaps->sink(gaps->ctx, walk, gap->header.time_ns, weight);
	}
}

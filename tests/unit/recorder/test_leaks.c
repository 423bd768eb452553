#include "recorder/count/leaks.h"
#include "recorder/rig.h"

#define MAPPING 0x10000000
#define PAGES(count) ((uint64_t)(count)*65536)

struct table {
	size_t entries; /* as BPF would have them */
	double weights[3];
};

static bool lives_unless_at_site_2(void *ctx UNUSED, const struct heap_block *block,
				   uint64_t time_ns UNUSED)
{
	return block->key.life != 2;
}

static void forget(void *table, const struct heap_block *block UNUSED)
{
	((struct table *)table)->entries--;
}

static void add_up(void *table, const struct leak *leak)
{
	((struct table *)table)->weights[leak->site.sample] += leak->weight;
}

TEST(blocks_are_bounded_and_each_site_keeps_its_total)
{
	struct table table = { 0 };
	struct leaks leaks with_cleanup(
		leaks_free) = { .lives = lives_unless_at_site_2, .forget = forget, .ctx = &table };
	size_t most = 0;

	for (uint32_t i = 0; i < 300000; i++) {
		const uint32_t site = i % 30 < 2 ? 1 : i % 3 ? 0 : 2;

		table.entries += site != 2;
		REQUIRE_OK(leaks_add(&leaks, &(struct leak){ .block.key = { i, 1, site },
							     .time_ns = i,
							     .site.sample = site,
							     .weight = site == 1 ? 10 : 100 }));
		most = MAX(most, MAX(table.entries, leaks.blocks.len));
	}
	leaks_visit(&leaks, add_up, &table);
	CHECK_LE(most, LEAKS_BLOCKS_MAX);
	CHECK_NEAR(table.weights[0], 190000 * 100, 190000);
	CHECK_NEAR(table.weights[1], 20000 * 10, 20000);
	CHECK(table.weights[2] == 0);
}

TEST(mappings_agree_with_a_list_of_pages)
{
	struct table table = { 0 };
	struct leaks leaks with_cleanup(leaks_free) = { .lives = lives_unless_at_site_2 };
	uint32_t sites[2][600] = { 0 }; /* of each process's pages, plus 1; or 0 */
	double pages[3] = { 0 };

	for (int turn = 0; turn < 1000; turn++) {
		const uint32_t process = unit_random_below(2), site = unit_random_below(4);
		const uint64_t first = unit_random_below(590), count = 1 + unit_random_below(10);
		const struct heap_block block = { { PAGES(first), 1, process }, PAGES(count) };

		if (site)
			REQUIRE_OK(leaks_add(&leaks, &(struct leak){ .block = block,
								     .site.sample = site - 1,
								     .weight = (double)count }));
		else
			leaks_unmap(&leaks, &block);
		for (uint64_t page = first; page < first + count; page++)
			sites[process][page] = site;
	}
	for (size_t process = 0; process < 2; process++)
		for (size_t page = 0; page < ARRAY_SIZE(sites[0]); page++)
			if (sites[process][page])
				pages[sites[process][page] - 1]++;
	leaks_visit(&leaks, add_up, &table);
	for (size_t site = 0; site < ARRAY_SIZE(pages); site++)
		CHECK_NEAR(table.weights[site], pages[site], 0.001);
}

static struct sample_record *add_block(struct rig *rig, uint64_t addr, uint64_t bytes,
				       bool is_mapping)
{
	struct sample_record *sample = made_sample(&rig->tape, RIG_PID, (uintptr_t)rig_open);
	const struct heap_block block = { { addr, RIG_PID, 0 }, is_mapping ? bytes : 0 };

	sample->header.source = SOURCE_LEAKS;
	sample->weight = bytes;
	if (addr)
		sample_add_part(sample, PART_BLOCK, &block, sizeof(block));
	return sample;
}

static const struct health *take_at_end(struct rig *rig)
{
	rig_play(rig);
	recorder_stop(rig->recorder);
	profile_freep(&rig->profile);
	rig->profile = NULL;
	REQUIRE_OK(recorder_take(rig->recorder, rig->subscription, &rig->profile, NULL));
	return &rig->profile->health;
}

TEST(only_blocks_that_live_at_the_end_are_leaks)
{
	struct rig rig auto_rig;
	struct unmap_record unmap = { .header = { .bytes = sizeof(unmap), .kind = RECORD_UNMAP },
				      .range = { { MAPPING - PAGES(1), RIG_PID, 0 }, PAGES(4) } };
	uint64_t freed_ns;

	rig_open(&rig, CAPTURE_NO_TIME);
	rig.options.capture.leaks = true;
	add_block(&rig, 0x1000, 7, false);
	freed_ns = add_block(&rig, 0x2000, 500, false)->header.time_ns;
	add_block(&rig, MAPPING, PAGES(4), true);
	add_block(&rig, 0, 9000, false);
	tape_add_answer(&rig.tape, (struct tape_question){ RIG_PID, 0, freed_ns }, false, NULL);
	CHECK_EQ(rig_take(&rig)->causes[CAUSE_BLOCKS_FULL], 1);
	CHECK_EQ(rig.profile->total_weight, 0);
	tape_add(&rig.tape, TAPE_RECORD, &unmap, sizeof(unmap));
	take_at_end(&rig);
	CHECK_EQ(rig.profile->total_weight, 7 + PAGES(1));
}

TEST(mappings_are_no_leaks_once_an_unmap_is_lost)
{
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_NO_TIME);
	rig.options.capture.leaks = true;
	add_block(&rig, 0x1000, 7, false);
	add_block(&rig, MAPPING, PAGES(4), true);
	made_counters(&rig.tape, (struct counters){ .lost_unmaps = 1 });
	CHECK_EQ(take_at_end(&rig)->causes[CAUSE_UNMAP_LOST], 1);
	CHECK_EQ(rig.profile->total_weight, 7);
}

TEST(only_the_samples_of_its_window_stand_for_a_gap)
{
	struct rig rig auto_rig;
	struct probe_gap_record gap = {
		.header = { .bytes = sizeof(gap), .kind = RECORD_PROBE_GAP }, .factor = 2.5
	};

	rig_open(&rig, CAPTURE_NO_TIME);
	rig.options.capture.alloc = true;
	for (int i = 0; i < 5; i++) {
		struct sample_record *sample = add_block(&rig, 0, i ? 1 : 1000, false);

		sample->header.source = SOURCE_ALLOC;
		gap.from_ns = i == 1 ? sample->header.time_ns : gap.from_ns;
		gap.to_ns = sample->header.time_ns;
	}
	tape_add(&rig.tape, TAPE_RECORD, &gap, sizeof(gap));
	CHECK_EQ(rig_take(&rig)->samples, 5);
	CHECK_EQ(rig.profile->total_weight, 1000 + 4 + 10);
}

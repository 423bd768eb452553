#include "base/macros.h"
#include "unit.h"
#include "walk/heap_sampler.h"

#define SECOND_NS 1000000000ULL

HEAP_INLINE __u64 heap_random(void)
{
	return unit_random();
}

struct heap {
	struct heap_stratum strata[256];
	struct heap_pace pace;
	__u64 now_ns, samples;
};

static uint64_t allocate(struct heap *heap, size_t stratum, uint64_t bytes, uint64_t walk_ns)
{
	struct heap_stratum *own = &heap->strata[stratum];
	const uint64_t weight =
		heap_sample(own, bytes, heap_interval(own, bytes, heap->now_ns, &heap->pace));

	heap->samples += weight != 0;
	if (weight)
		heap_pay(&heap->pace, weight, heap->now_ns, walk_ns);
	return weight;
}

TEST(log2_is_rounded_down)
{
	CHECK_EQ(heap_log2(0), 0);
	for (unsigned int bit = 1; bit < 64; bit++) {
		CHECK_EQ(heap_log2(1ULL << bit), bit);
		CHECK_EQ(heap_log2((1ULL << bit) - 1), bit - 1);
	}
}

/* The pattern is as long as the interval, so a fixed step would always meet the same block. */
TEST(each_block_of_a_pattern_gets_its_own_bytes)
{
	static const uint64_t sizes[] = { 16, 1000, 3080 };
	struct heap_stratum stratum = { 0 };
	const uint64_t rounds = 400000;
	uint64_t weights[3] = { 0 };

	for (uint64_t round = 0; round < rounds; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
			weights[i] += heap_sample(&stratum, sizes[i], 4096);
	}
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		CHECK_NEAR((double)weights[i] / (double)(rounds * sizes[i]), 1, i ? 0.01 : 0.12);
	CHECK_NEAR((double)(weights[0] + weights[1] + weights[2]), (double)(rounds * 4096), 4096);
}

TEST(rate_is_bounded_and_a_rare_site_is_still_measured)
{
	struct heap heap = { .now_ns = 1000 * SECOND_NS };
	uint64_t common = 0, rare = 0, first = 0;

	for (uint64_t call = 0; call < 4000000; call++, heap.now_ns += 1000) {
		common += allocate(&heap, 0, 1000, 0);
		rare += call % 1000 ? 0 : allocate(&heap, 1, 1000, 0);
		if (call == 1000000)
			first = heap.samples;
	}
	CHECK_LE(first, 1000 + 6 * HEAP_LIMIT_SHARE); /* the limit grows by e^6 */
	CHECK_NEAR((double)(heap.samples - first), 3 * HEAP_SAMPLES_PER_SECOND, 250);
	CHECK_NEAR((double)common, 4e9, 4e7);
	CHECK_NEAR((double)rare, 4e6, 4e5);
}

/* As when an interpreter starts: many sites, and an arena now and then. */
static void burst(struct heap *heap, uint64_t *small, uint64_t *large)
{
	for (uint64_t call = 0; call < 30000; call++, heap->now_ns += 5000) {
		*small += allocate(heap, 1 + call % 255, 1000, 0);
		*large += call % 3000 == 2999 ? allocate(heap, 0, 1 << 20, 0) : 0;
	}
}

TEST(burst_is_measured)
{
	for (int run = 0; run < 10; run++) {
		struct heap heap = { .now_ns = 1000 * SECOND_NS };
		uint64_t small = 0, large = 0;

		burst(&heap, &small, &large);
		CHECK_EQ(large, 10 << 20);
		CHECK_NEAR((double)(small + large), 3e7 + (10 << 20), 4e6);
		CHECK_LE(heap.samples, 2000);
	}
}

TEST(slow_site_is_measured_after_a_burst)
{
	struct heap heap = { .now_ns = 1000 * SECOND_NS };
	uint64_t small = 0, large = 0, later = 0;

	burst(&heap, &small, &large);
	heap.now_ns += 5 * SECOND_NS;
	for (int call = 0; call < 100; call++, heap.now_ns += SECOND_NS / 10)
		later += allocate(&heap, 1, 4, 0);
	CHECK_NEAR((double)later, 400, 40);
}

TEST(slow_walks_are_fewer)
{
	struct heap heap = { .now_ns = 1000 * SECOND_NS };
	const uint64_t walk_ns = 500000;

	for (uint64_t call = 0; call < 1000000; call++, heap.now_ns += 10000)
		allocate(&heap, 0, 1000, walk_ns);
	CHECK_LE(heap.samples * walk_ns, 10 * SECOND_NS / 25);
}

#include <string.h>

#include "base/cleanup.h"
#include "base/container/cache.h"
#include "unit.h"

static int released;

static void count_release(void *value UNUSED)
{
	released++;
}

static void *add(struct cache *cache, int key)
{
	return cache_add(cache, &key, sizeof(key), sizeof(int));
}

static bool holds(const struct cache *cache, int key)
{
	return cache_peek(cache, &key, sizeof(key));
}

/* The model is an array of keys, the most recently used first. */
TEST(a_cache_holds_exactly_the_keys_used_most_recently)
{
	struct cache cache with_cleanup(cache_free) = { .max_entries = 40 };
	int order[41] = { 0 }, len = 0;

	for (int round = 0; round < 5000; round++) {
		int key = (int)unit_random_below(80), at = 0, *value;

		while (at < len && order[at] != key)
			at++;
		value = cache_get(&cache, &key, sizeof(key));
		REQUIRE_EQ(!!value, at < len);
		if (!value) {
			value = add(&cache, key);
			REQUIRE(value && !*value);
			*value = key;
			len = MIN(len + 1, 40);
		}
		memmove(order + 1, order, (size_t)at * sizeof(int));
		order[0] = key;
		holds(&cache, (int)unit_random_below(80)); /* a peek is no use */
		at = 0;
		for (value = cache_next(&cache, NULL); value; value = cache_next(&cache, value))
			REQUIRE(at < len && *value == order[at++]);
		REQUIRE_EQ(at, len);
	}
	CHECK_GT(cache.evictions, 1000);
}

TEST(charged_bytes_evict_other_entries_but_never_the_charged_one)
{
	struct cache cache with_cleanup(cache_free) = { .max_bytes = 10000 };
	void *first = add(&cache, 1);

	cache_charge(&cache, add(&cache, 2), 4000);
	cache_charge(&cache, add(&cache, 3), 4000);
	CHECK_EQ(cache.len, 3);
	cache_charge(&cache, first, 4000);
	CHECK(holds(&cache, 1) && !holds(&cache, 2) && holds(&cache, 3));
	cache_charge(&cache, first, 20000);
	CHECK(holds(&cache, 1) && cache.len == 1);
	cache_shrink(&cache, 0);
	CHECK(!cache.len && !cache.bytes);
}

TEST(a_value_is_released_once_however_it_leaves_the_cache)
{
	struct cache cache = { .max_entries = 3, .release = count_release };

	released = 0;
	for (int key = 0; key < 4; key++)
		add(&cache, key);
	CHECK_EQ(released, 1);
	add(&cache, 3);
	CHECK(released == 2 && cache.len == 3);
	CHECK(cache_remove(&cache, &(int){ 2 }, sizeof(int)));
	CHECK(!cache_remove(&cache, &(int){ 2 }, sizeof(int)));
	CHECK_EQ(released, 3);
	cache_free(&cache);
	CHECK_EQ(released, 5);
}

TEST(a_cache_is_unchanged_by_an_add_that_finds_no_memory)
{
	FOR_EACH_ALLOC_FAILURE {
		struct cache cache with_cleanup(cache_free) = { .max_entries = 8 };
		size_t len = 0;

		for (int key = 0; key < 12; key++) {
			len += add(&cache, key) && len < 8;
			CHECK_EQ(cache.len, len);
		}
	}
}

static void add_owned(struct cache *cache, uint64_t owner, uint64_t count)
{
	for (uint64_t key[] = { owner, 0 }; key[1] < count; key[1]++)
		REQUIRE(cache_add(cache, key, sizeof(key), 3));
}

TEST(a_sweep_removes_what_ended_owners_left_once_enough_is_new)
{
	struct cache cache with_cleanup(cache_free) = { 0 };
	struct cache owners with_cleanup(cache_free) = { 0 };
	const uint64_t lasting = 1;

	REQUIRE(cache_add(&owners, &lasting, sizeof(lasting), 0));
	add_owned(&cache, 2, 50);
	add_owned(&cache, lasting, 90);
	cache_sweep(&cache, &owners);
	CHECK_EQ(cache.len, 90);
	add_owned(&cache, 3, 29);
	cache_sweep(&cache, &owners);
	CHECK_EQ(cache.len, 119);
	cache_charge(&cache, cache_next(&cache, NULL), 100);
	cache_sweep(&cache, &owners);
	CHECK_EQ(cache.len, 90);
	CHECK(cache_peek(&cache, (uint64_t[]){ lasting, 0 }, 2 * sizeof(lasting)));
}

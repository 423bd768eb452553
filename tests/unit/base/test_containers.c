#include "base/container/hashmap.h"
#include "base/container/offset_table.h"
#include "base/container/span_tree.h"
#include "base/container/strtab.h"
#include "unit.h"

#define KEYS 300

static bool is_odd(const void *key, void *value UNUSED, void *ctx UNUSED)
{
	return *(const uint32_t *)key % 2;
}

TEST(hashmap_agrees_with_an_array)
{
	struct hashmap map with_cleanup(hashmap_free) = HASHMAP_INIT(uint32_t, uint64_t);
	uint64_t model[KEYS] = { 0 };
	size_t seen = 0;

	for (uint64_t step = 1; step < 20000; step++) {
		const uint32_t key = (uint32_t)unit_random_below(KEYS);
		const uint64_t *found = hashmap_get(&map, &key);

		REQUIRE((found ? *found : 0) == model[key]);
		if (unit_random_below(3)) {
			*(uint64_t *)hashmap_put(&map, &key, NULL) = model[key] = step;
		} else {
			REQUIRE(hashmap_remove(&map, &key) == !!model[key]);
			model[key] = 0;
		}
		if (step % 1000 == 0) {
			hashmap_remove_if(&map, is_odd, NULL);
			for (size_t odd = 1; odd < KEYS; odd += 2)
				model[odd] = 0;
		}
	}
	hashmap_for_each(uint64_t, value, &map) {
		CHECK_EQ(*value, model[*(const uint32_t *)hashmap_key(&map, value)]);
		seen++;
	}
	CHECK_EQ(seen, map.len);
}

TEST(strtab_keeps_its_strings_whichever_allocation_fails)
{
	FOR_EACH_ALLOC_FAILURE {
		struct strtab table with_cleanup(strtab_free) = { 0 };
		uint32_t ids[KEYS] = { 0 }, again;
		char text[400];

		for (int i = 0; i < KEYS; i++) {
			snprintf(text, sizeof(text), "%0*d", i, i);
			if (strtab_intern_str(&table, text, &ids[i]))
				ids[i] = 0;
		}
		for (int i = 0; i < KEYS; i++) {
			snprintf(text, sizeof(text), "%0*d", i, i);
			REQUIRE(strtab_find(&table, text, strlen(text), &again) == !!ids[i]);
			REQUIRE(!ids[i] ||
				(again == ids[i] && !strcmp(strtab_str(&table, again), text)));
		}
	}
}

TEST(vec_splices_and_refuses_a_size_that_overflows)
{
	VEC(uint64_t) list auto_vec = { 0 };

	REQUIRE_OK(vec_append(&list, ((const uint64_t[]){ 1, 2, 3, 4 }), 4));
	REQUIRE_OK(vec_splice(&list, 1, 2, 1));
	list.items[1] = 9;
	CHECK_ERR(vec_reserve(&list, SIZE_MAX / 4), -ENOMEM);
	REQUIRE_EQ(list.len, 3);
	CHECK_MEM(list.items, ((const uint64_t[]){ 1, 9, 4 }), 3 * sizeof(uint64_t));
}

TEST(offset_table_agrees_with_an_array)
{
	struct offset_table table with_cleanup(offset_table_free) = { 0 };
	uint32_t expected[5000] = { 0 }, len = 0;

	for (uint32_t turn = 1; turn <= 20000; turn++) {
		const uint64_t index = unit_random_below(ARRAY_SIZE(expected));

		REQUIRE(offset_table_get(&table, index << 19) == expected[index]);
		REQUIRE_OK(offset_table_put(&table, index << 19, turn));
		len += !expected[index];
		expected[index] = turn;
	}
	CHECK_EQ(table.len, len);
}

TEST(offset_table_takes_no_large_offset_for_a_small_one)
{
	struct offset_table table with_cleanup(offset_table_free) = { 0 };

	REQUIRE_OK(offset_table_put(&table, 7, 1));
	CHECK_EQ(offset_table_put(&table, 4 * GIB + 7, 2), -ERANGE);
	for (uint64_t high = 1; high < 1000; high++)
		CHECK_EQ(offset_table_get(&table, (high << 32) + 7), 0);
	CHECK_EQ(offset_table_get(&table, 7), 1);
}

/* Span N is from 2N to 2N + 1. The tree grows to three levels or more, and is then emptied. */
TEST(span_tree_agrees_with_an_array)
{
	struct span_tree tree with_cleanup(span_tree_free) = { 0 };
	static bool is_held[4000];
	struct span_place place;
	size_t held = 0;

	for (int turn = 0; turn < 30000; turn++) {
		const uint64_t index = unit_random_below(ARRAY_SIZE(is_held));
		const struct tree_span *span = span_tree_seek(&tree, 2 * index, &place);
		uint64_t next = index;

		while (next < ARRAY_SIZE(is_held) && !is_held[next])
			next++;
		REQUIRE((span ? span->start / 2 : ARRAY_SIZE(is_held)) == next);
		if (is_held[index])
			span_tree_remove(&tree, &place);
		else
			REQUIRE_OK(span_tree_insert(
				&tree, &place,
				(struct tree_span){ 2 * index, 2 * index + 1, NULL }));
		is_held[index] = !is_held[index];
		held += is_held[index] ? 1 : -1;
	}
	CHECK_LE(3, tree.height);
	span_tree_for_each(span, &tree, 0, &place) {
		REQUIRE(is_held[span->start / 2]);
		held--;
	}
	CHECK_EQ(held, 0);
	while (span_tree_seek(&tree, 0, &place))
		span_tree_remove(&tree, &place);
	CHECK(!tree.root && !tree.bytes);
}

static bool is_number(const void *ctx, uint32_t id)
{
	return id == *(const uint32_t *)ctx;
}

TEST(id_index_tells_apart_items_with_one_hash)
{
	struct id_index index with_cleanup(id_index_free) = { 0 };

	for (uint32_t id = 1; id <= 300; id++) {
		struct id_slot *slot;

		REQUIRE_OK(id_index_reserve(&index));
		slot = id_index_find(&index, UINT32_MAX - id % 3, is_number, &id);
		REQUIRE(!slot->id);
		id_index_fill(&index, slot, UINT32_MAX - id % 3, id);
	}
	for (uint32_t id = 1; id <= 300; id++)
		CHECK_EQ(id_index_find(&index, UINT32_MAX - id % 3, is_number, &id)->id, id);
}

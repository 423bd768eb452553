#include "base/container/hashmap.h"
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

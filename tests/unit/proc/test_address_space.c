#include "proc/address_space.h"
#include "unit.h"

#define PAGES 128
#define COPIES 4

/* An address space, and a naive model of it: the mapping that each page last got. */
struct modelled {
	struct address_space space;
	struct mapping pages[PAGES];
};

static bool agrees(const struct modelled *m)
{
	const struct mapping *previous = NULL;
	size_t count = 0;

	for (uint64_t page = 0; page < PAGES; page++) {
		const struct mapping *found = address_space_find(&m->space, page);
		const struct mapping *expected = &m->pages[page];

		if ((found ? found->since_ns : 0) != expected->since_ns)
			return false;
		if (found && (found->object != expected->object ||
			      mapping_file_off(found, page) != mapping_file_off(expected, page)))
			return false;
	}
	address_space_for_each(mapping, &m->space, 0) {
		if (address_space_previous(&m->space, mapping->start) != previous ||
		    (previous && previous->end > mapping->start))
			return false;
		previous = mapping;
		count++;
	}
	return count == m->space.count;
}

static int map_at_random(struct modelled *m, uint64_t step, struct object *object)
{
	const uint64_t start = unit_random_below(PAGES), room = MIN(PAGES - start, 12);
	const struct mapping mapping = {
		start, start + 1 + unit_random_below(room), unit_random_below(1000), step, object,
		{ 0 }
	};
	const int ret = address_space_map(&m->space, &mapping);

	for (uint64_t page = mapping.start; !ret && page < mapping.end; page++)
		m->pages[page] = mapping;
	return ret;
}

static void copy(struct modelled *to, const struct modelled *from)
{
	struct address_space old = to->space;

	memmove(to->pages, from->pages, sizeof(to->pages));
	to->space = address_space_copy(&from->space);
	address_space_clear(&old);
}

TEST(copies_of_an_address_space_each_agree_with_a_table_of_pages)
{
	struct object *objects[3] = { NULL };
	struct modelled copies[COPIES] = { 0 };

	REQUIRE_OK(object_new(-1, "/one", NULL, &objects[1]));
	REQUIRE_OK(object_new(-1, "/two", NULL, &objects[2]));
	for (uint64_t step = 1; step < 2000; step++) {
		struct modelled *m = &copies[unit_random_below(COPIES)];

		if (!unit_random_below(5))
			copy(m, &copies[unit_random_below(COPIES)]);
		REQUIRE_OK(map_at_random(m, step, objects[unit_random_below(3)]));
		for (size_t i = 0; i < COPIES; i++)
			REQUIRE(agrees(&copies[i]));
	}
	for (size_t i = 0; i < COPIES; i++)
		address_space_clear(&copies[i].space);
	for (size_t i = 1; i < 3; i++) {
		CHECK_EQ(objects[i]->refs, 1);
		object_unref(objects[i]);
	}
}

TEST(a_failed_mapping_changes_no_copy)
{
	FOR_EACH_ALLOC_FAILURE {
		struct modelled now = { 0 }, before = { 0 };

		for (uint64_t step = 1; step < 20; step++) {
			copy(&before, &now);
			CHECK(!map_at_random(&now, step, NULL) || unit_alloc_failed());
			CHECK(agrees(&now) && agrees(&before));
		}
		address_space_clear(&now.space);
		address_space_clear(&before.space);
	}
}

TEST(every_mapping_since_a_generation_is_listed)
{
	struct modelled m = { 0 };

	for (uint64_t step = 1; step < 500; step++) {
		const uint64_t since = unit_random_below(step);
		bool listed[PAGES] = { false };

		REQUIRE_OK(map_at_random(&m, step, NULL));
		REQUIRE(m.space.generation == step);
		address_space_for_each(mapping, &m.space, since)
			memset(listed + mapping->start, true, mapping->end - mapping->start);
		for (uint64_t page = 0; page < PAGES; page++)
			REQUIRE(listed[page] || m.pages[page].since_ns <= since);
	}
	address_space_clear(&m.space);
}

TEST(a_change_to_a_large_copy_touches_few_mappings)
{
	struct address_space space with_cleanup(address_space_clear) = { 0 };
	struct address_space changed with_cleanup(address_space_clear) = { 0 };
	size_t listed = 0;

	/* From the top down, as the kernel hands out addresses. */
	for (uint64_t page = 50000; page > 0; page--)
		REQUIRE_OK(address_space_map(
			&space, &(struct mapping){ .start = 2 * page, .end = 2 * page + 1 }));
	changed = address_space_copy(&space);
	REQUIRE_OK(address_space_map(&changed, &(struct mapping){ .start = 1001, .end = 1002 }));
	address_space_for_each(mapping, &changed, space.generation)
		listed++;
	CHECK_LT(listed, 200);
	CHECK_LT(changed.new_bytes, space.new_bytes / 250);
	CHECK_EQ(changed.count, 50001);
}

#include "profile/view/hotspots.h"
#include "unit.h"

static uint32_t add_location(struct profile *profile, uint64_t offset, const char *inlined,
			     const char *name)
{
	struct profile_location location = { .offset = offset };
	struct profile_line lines[2] = { { .line = 1 }, { .line = 2 } };
	uint32_t id = 0;

	REQUIRE_OK(profile_add_function(profile, inlined ?: name, NULL, "a.c", &lines[0].function));
	REQUIRE_OK(profile_add_function(profile, name, unit_format("_Z%s", name), "a.c",
					&lines[1].function));
	REQUIRE_OK(profile_add_lines(profile, lines + !inlined, inlined ? 2 : 1, &location.lines));
	REQUIRE_OK(profile_add_location(profile, &location, &id));
	return id;
}

static void add_sample(struct profile *profile, const uint32_t *stack, size_t depth, int64_t count)
{
	struct profile_sample sample = { .count = count };

	REQUIRE_OK(profile_add_stack(profile, stack, depth, &sample.stack));
	REQUIRE_OK(profile_add_sample(profile, &sample));
}

TEST(a_recursive_stack_counts_at_its_innermost_frame)
{
	struct profile *profile with_cleanup(profile_freep) = profile_new();
	uint32_t recurs = add_location(profile, 30, NULL, "f");
	uint32_t calls = add_location(profile, 20, NULL, "f");
	uint32_t works = add_location(profile, 10, "small", "f");
	uint32_t other = add_location(profile, 90, NULL, "g");
	hotspot_vec inlined auto_vec = { 0 }, by_file auto_vec = { 0 };

	add_sample(profile, (uint32_t[]){ works, recurs, recurs }, 3, 5);
	add_sample(profile, (uint32_t[]){ other, calls, recurs }, 3, 7);
	add_sample(profile, (uint32_t[]){ other }, 1, 100);
	FOR_EACH_ALLOC_FAILURE {
		hotspot_vec spots auto_vec = { 0 };
		int ret = hotspots_find(profile, "_Zf", &spots);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
		if (ret)
			continue;
		REQUIRE_EQ(spots.len, 2);
		CHECK(spots.items[0].line == 2 && !spots.items[0].is_inlined);
		CHECK(spots.items[0].heat.self == 5 && !spots.items[0].heat.calls);
		CHECK(spots.items[1].heat.calls == 7 && !spots.items[1].heat.self);
	}
	REQUIRE_OK(hotspots_find(profile, "small", &inlined));
	REQUIRE_EQ(inlined.len, 1);
	CHECK(inlined.items[0].line == 1 && inlined.items[0].is_inlined);
	REQUIRE_OK(hotspots_find(profile, "g (b.c)", &by_file));
	CHECK_EQ(by_file.len, 0);
	REQUIRE_OK(hotspots_find(profile, "g (a.c)", &by_file));
	CHECK_EQ(by_file.len, 1);
}

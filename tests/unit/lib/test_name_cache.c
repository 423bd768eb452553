#include "lib/name_cache.h"
#include "unit.h"

TEST(cached_names_are_right_and_their_memory_is_bounded)
{
	struct name_cache cache with_cleanup(name_cache_free) = { 0 };
	size_t most_bytes = 0;

	for (int i = 0; i < 300000; i++) {
		unsigned int number = (unsigned int)unit_random_below(i % 2 ? 10 : 1000000);
		char mangled[32], readable[32];
		const char *first;

		snprintf(mangled, sizeof(mangled), "_ZN2ns7f%06uEv", number);
		snprintf(readable, sizeof(readable), "ns::f%06u", number);
		name_cache_trim(&cache);
		first = name_cache_readable(&cache, mangled);
		REQUIRE(!strcmp(name_cache_readable(&cache, "_start"), "_start"));
		REQUIRE(!strcmp(first, readable));
		most_bytes = MAX(most_bytes, cache.texts.arena.total_bytes);
	}
	CHECK_GT(most_bytes, NAME_CACHE_BYTES);
	CHECK_LT(most_bytes, NAME_CACHE_BYTES * 3 / 2);
}

TEST(a_name_left_mangled_for_want_of_memory_is_not_remembered)
{
	FOR_EACH_ALLOC_FAILURE {
		struct name_cache cache with_cleanup(name_cache_free) = { 0 };
		const char *name = name_cache_readable(&cache, "_Z4workv");

		if (unit_alloc_failed()) {
			CHECK_STR(name, "_Z4workv");
			name = name_cache_readable(&cache, "_Z4workv");
		}
		CHECK_STR(name, "work");
	}
}

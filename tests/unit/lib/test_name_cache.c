#include "lib/source.h"
#include "unit.h"

static int compare_names(const struct kprof_symbol *symbol, void *readable)
{
	return strcmp(symbol->frame->name, readable) != 0 || strcmp(symbol->name, "_start") != 0;
}

TEST(cached_names_are_right_and_their_memory_is_bounded)
{
	struct name_cache cache with_cleanup(name_cache_free) = { 0 };
	char mangled[128], readable[128];
	struct reply reply with_cleanup(
		reply_free) = { .each = compare_names, .context = readable, .names = &cache };
	const struct symbol_frame frames[] = { { .name = mangled }, { .name = "_start" } };
	const struct symbol symbol = { .frames = frames, .frame_count = ARRAY_SIZE(frames) };
	size_t most_bytes = 0;

	for (int i = 0; i < 100000; i++) {
		unsigned int number = (unsigned int)unit_random_below(i % 2 ? 10 : 1000000);

		snprintf(mangled, sizeof(mangled), "_ZN2ns100f%099uEv", number);
		snprintf(readable, sizeof(readable), "ns::f%099u", number);
		REQUIRE(!reply_with_symbol(&reply, 0, 0, NULL, &symbol));
		most_bytes = MAX(most_bytes, cache.readable.bytes);
	}
	CHECK_GT(most_bytes, NAME_CACHE_BYTES);
	CHECK_LT(most_bytes, NAME_CACHE_BYTES + KIB);
	CHECK_GT(cache.readable.bytes, NAME_CACHE_BYTES - KIB);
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

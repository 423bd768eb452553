#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "object/build_cache.h"
#include "object/cache_state.h"
#include "unit.h"

static const char filler[100];

static struct build_id id_of(uint8_t number)
{
	return (struct build_id){ 2, { 0xab, number } };
}

static int add(uint8_t number, size_t size, uint64_t max_bytes)
{
	struct build_cache *cache with_cleanup(build_cache_closep) = NULL;
	struct build_id id = id_of(number);

	return build_cache_open(unit_tmpdir(), max_bytes, &cache, NULL)
		       ?: build_cache_write(cache, &id, "name", "item", filler, size, NULL);
}

static bool has(uint8_t number)
{
	struct build_id id = id_of(number);
	auto_close int fd = build_cache_read(unit_tmpdir(), &id, "item");

	return fd >= 0;
}

static void set_last_use(uint8_t number, time_t seconds)
{
	const struct timespec times[] = { { seconds, 0 }, { seconds, 0 } };

	REQUIRE_OK(
		utimensat(AT_FDCWD, unit_path(unit_format("builds-v1/ab%02x", number)), times, 0));
}

TEST(build_used_least_lately_makes_room)
{
	for (uint8_t i = 1; i <= 3; i++) {
		REQUIRE_OK(add(i, 100, 300));
		set_last_use(i, i);
	}
	CHECK(has(1));
	CHECK_OK(add(3, 100, 300));
	CHECK_OK(add(4, 100, 300));
	CHECK(has(1) && !has(2) && has(3) && has(4));
}

TEST(item_that_cannot_fit_removes_nothing)
{
	struct build_cache *cache with_cleanup(build_cache_closep) = NULL;
	struct build_id second = id_of(2), third = id_of(3);

	REQUIRE_OK(add(1, 10, 150));
	REQUIRE_OK(build_cache_open(unit_tmpdir(), 150, &cache, NULL));
	CHECK_OK(build_cache_write(cache, &second, "name", "item", filler, 100, NULL));
	CHECK_ERR(build_cache_write(cache, &third, "name", "item", filler, 100, NULL), -ENOSPC);
	CHECK(has(1) && has(2) && !has(3));
}

TEST(prune_removes_what_is_old)
{
	struct build_cache *cache with_cleanup(build_cache_closep) = NULL;
	cached_build_vec removed auto_vec = { 0 };

	REQUIRE_OK(add(1, 10, 100) ?: add(2, 10, 100));
	set_last_use(2, 5);
	REQUIRE_OK(build_cache_open(unit_tmpdir(), 100, &cache, NULL));
	CHECK_OK(build_cache_prune(cache, 90 * NS_PER_DAY, &removed, NULL));
	CHECK_EQ(removed.len, 1);
	CHECK(has(1) && !has(2));
}

static uint64_t believed_day(struct cache_state *state, uint64_t wall_day, uint64_t boot_day)
{
	cache_state_advance(state,
			    (struct clock_reading){ wall_day * NS_PER_DAY, boot_day * NS_PER_DAY });
	return state->believed_ns / NS_PER_DAY;
}

TEST(the_clock_is_believed_as_far_as_it_has_surely_run_or_after_a_day)
{
	struct cache_state state = { .believed_ns = 1000 * NS_PER_DAY,
				     .advanced = { 1000 * NS_PER_DAY, 0 } };

	CHECK_EQ(believed_day(&state, 1200, 200), 1200);
	CHECK_EQ(believed_day(&state, 9000, 200), 1200);
	CHECK_EQ(believed_day(&state, 9000, 200), 1200);
	CHECK_EQ(believed_day(&state, 1, 200), 1200);
	CHECK_EQ(believed_day(&state, 9000, 200), 1200);
	CHECK_EQ(believed_day(&state, 1200, 200), 1200);
	CHECK_EQ(believed_day(&state, 1500, 0), 1200); /* after a reboot */
	CHECK_EQ(believed_day(&state, 1501, 0), 1501);
}

TEST(a_cache_that_is_over_the_default_without_a_known_limit_does_not_shrink)
{
	REQUIRE_OK(truncate(unit_write_text("builds-v1/ab01/item", ""), 5 * GIB));
	CHECK_OK(add(2, 10, BUILD_CACHE_OWN_LIMIT));
	CHECK(has(1) && has(2));
}

TEST(first_layout_stays_readable)
{
	cached_build_vec builds auto_vec = { 0 };

	unit_write_text("builds-v1/ab01/item", "12345");
	unit_write_text("builds-v1/ab01/executable", "678");
	unit_write_text("builds-v1/ab01/.name", "/bin/\033[2Jx");
	unit_write_text("builds-v1/notes.txt", "");
	unit_write_text("builds-v2/ab02/item", "");
	REQUIRE_OK(build_cache_list(unit_tmpdir(), &builds, NULL));
	REQUIRE_EQ(builds.len, 1);
	CHECK_STR(builds.items[0].name, "/bin/ [2Jx");
	CHECK_STR(builds.items[0].items, "executable,item");
	CHECK_EQ(builds.items[0].size_bytes, 8);
	CHECK(has(1));
}

TEST(links_in_the_cache_are_not_followed)
{
	const char *victim = unit_write_text("outside/item", "precious");
	struct build_cache *cache with_cleanup(build_cache_closep) = NULL;
	struct build_id linked = id_of(1);

	unit_write_text("builds-v1/ab02/.name", "");
	REQUIRE_OK(symlink("../outside", unit_path("builds-v1/ab01")));
	REQUIRE_OK(symlink(victim, unit_path("builds-v1/ab02/item")));
	CHECK(!has(1) && !has(2));
	CHECK_ERR(add(1, 10, 100), -ENOTDIR);
	CHECK_OK(add(2, 10, 100));
	REQUIRE_OK(build_cache_open(unit_tmpdir(), 100, &cache, NULL));
	CHECK_ERR(build_cache_remove(cache, &linked), -ENOTDIR);
	CHECK_STR(unit_read_file(victim, NULL), "precious");
}

TEST(cache_that_anyone_can_change_is_refused)
{
	REQUIRE_OK(chmod(unit_tmpdir(), 0777));
	CHECK_ERR(add(1, 10, 100), -EPERM);
}

TEST(cache_write_survives_allocation_failure)
{
	REQUIRE_OK(add(1, 100, 100));
	FOR_EACH_ALLOC_FAILURE {
		int ret = add(2, 100, 100);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
	}
	CHECK(has(2) && !has(1));
}

#include "profile/made.h"
#include "store/backend/backend.h"
#include "store/backend/secret.h"
#include "store/clickhouse/insert/batch.h"
#include "store/directory/ages.h"
#include "store/directory/bookmark.h"
#include "store/directory/directory.h"
#include "unit.h"

#define MARCH_FIRST_NS (1772323200 * NS_PER_SEC) /* date -ud 2026-03-01 +%s */

static struct clock_reading clocks = { MARCH_FIRST_NS, NS_PER_DAY };

static struct clock_reading read_clocks(void)
{
	return clocks;
}

static void pass_time(uint64_t ns)
{
	clocks.wall_ns += ns;
	clocks.boot_ns += ns;
}

static const struct retention roomy = { GIB, 1000 * NS_PER_DAY, read_clocks };

TEST(url_gives_its_parts)
{
	FOR_EACH_ALLOC_FAILURE {
		struct endpoint endpoint with_cleanup(endpoint_free) = { 0 };
		int ret = endpoint_parse("clickhouse+https://me%40home@a+[::1]:9/db/"
					 "?retention=off&batch=1m&tenant=x%20y",
					 &clickhouse_backend.kind, &endpoint, NULL);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
		if (ret)
			continue;
		CHECK_STR(endpoint.name, "clickhouse+https://a:8443+[::1]:9/db?tenant=x y");
		CHECK_STR(endpoint.user, "me@home");
		CHECK_EQ(endpoint.batch_ns, 60 * NS_PER_SEC);
		CHECK(endpoint.retention.is_stated && !endpoint.retention.keep_ns);
	}
}

TEST(bad_url_is_refused_without_being_repeated)
{
	static const char *const urls[] = {
		"pyroscope://me:hunter2@host",
		"pyroscope://me:hunter2/@host",
		"pyroscope://me:hunter2?@host",
		"pyroscope://host?token=hunter2",
		"pyroscope://host?hunter2",
		"pyroscope://host?tenant=a%0D%0Ahunter2:%20b",
		"pyroscope://host?tenant=a%00b",
		"pyroscope://host?cluster=a",
		"pyroscope://host?ca_file=/dev/null",
		"pyroscope://a+b",
		"clickhouse://a+b",
		"pyroscope://host:65536",
		"pyroscope://",
		"clickhouse://host?retention=30",
		"clickhouse://host?cluster=a'b",
	};

	for (size_t i = 0; i < ARRAY_SIZE(urls); i++) {
		struct backend *backend with_cleanup(backend_closep) = NULL;
		struct error err = { 0 };

		CHECK_MSG(backend_open(urls[i], -1, &backend, &err) == -EINVAL, "%s", urls[i]);
		CHECK_MSG(strstr(err.text, "URL: ") && !strstr(err.text, "hunter2"), "%s",
			  err.text);
	}
}

TEST(a_secret_is_its_files_one_line_and_never_a_part_of_it)
{
	static const char utf16[] = "a\0b\0";
	auto_free char *secret = NULL;
	struct error err = { 0 };

	CHECK_ERR(secret_load(unit_write_file("utf16", utf16, 4), "", &secret, &err), -EINVAL);
	CHECK_CONTAINS(err.text, "UTF-16");
	CHECK_ERR(secret_load(unit_write_text("two", "a\nb\n"), "", &secret, NULL), -EINVAL);
	CHECK_OK(secret_load(unit_write_text("one", "\xef\xbb\xbf a b\r\n\n"), "", &secret, NULL));
	CHECK_STR(secret, "a b");
}

static struct profile *recording_from(uint64_t start_ns)
{
	struct profile *profile = made_cpu(100);

	profile->meta.start_ns = start_ns;
	return profile;
}

static void add_recording(struct directory *directory, uint64_t start_ns)
{
	struct profile *profile auto_profile = recording_from(start_ns);

	made_add(profile, "env=prod", unit_format("f%lu", start_ns), 1);
	REQUIRE_OK(directory_add(directory, profile, NULL));
}

TEST(numbers_rise_when_the_clock_goes_back_or_the_files_are_gone)
{
	struct directory *directory with_cleanup(directory_closep) = NULL;
	struct store_entry entry;

	REQUIRE_OK(directory_open(unit_path("s"), &roomy, &directory, NULL));
	add_recording(directory, MARCH_FIRST_NS + 7);
	add_recording(directory, MARCH_FIRST_NS - NS_PER_SEC);
	CHECK(!access(unit_path("s/2026-03-01/000000.000000007-1.pb.zst"), F_OK));
	CHECK(!access(unit_path("s/2026-02-28/235959.000000000-2.pb.zst"), F_OK));
	REQUIRE_EQ(directory_after(directory, 1, &entry), 1);
	CHECK_EQ(entry.start_ns, MARCH_FIRST_NS - NS_PER_SEC);

	REQUIRE_OK(bookmark_save(directory_fd(directory), "target",
				 (struct bookmark){ 2, { 5, 6, true } }));
	pass_time(2000 * NS_PER_DAY);
	directory_trim(directory);
	CHECK_EQ(directory_get_stats(directory).size_bytes, 0);
	directory_close(take_ptr(directory));
	REQUIRE_OK(directory_open(unit_path("s"), &roomy, &directory, NULL));
	CHECK_EQ(directory_get_stats(directory).recordings, 0);
	CHECK_EQ(directory_last_number(directory), 2);
	CHECK_EQ(bookmark_load(directory_fd(directory), "target").parts.done, 5);
	CHECK_EQ(bookmark_load(directory_fd(directory), "target").parts.ahead, 6);
	CHECK(bookmark_load(directory_fd(directory), "target").parts.was_refused);
	unit_write_text("s/pushed/target",
			"00000000000000000002 00000000000000000007\n"); /* 0.1's */
	CHECK_EQ(bookmark_load(directory_fd(directory), "target").parts.done, 7);
	CHECK_EQ(bookmark_load(directory_fd(directory), "target").parts.ahead, 0);
	unit_write_text("s/pushed/target", "0000000000");
	CHECK_EQ(bookmark_load(directory_fd(directory), "target").number, 0);
}

/* The agent's loop, with one recording a day. Returns how many the store then holds. */
static uint64_t record_for_days(struct directory *directory, int days)
{
	while (days--) {
		pass_time(NS_PER_DAY);
		add_recording(directory, clocks.wall_ns);
		directory_trim(directory);
	}
	return directory_get_stats(directory).recordings;
}

static uint64_t restart(struct directory **directory)
{
	static const struct retention week = { GIB, 7 * NS_PER_DAY - NS_PER_SEC, read_clocks };

	directory_close(take_ptr(*directory));
	REQUIRE_OK(directory_open(unit_path("s"), &week, directory, NULL));
	directory_trim(*directory);
	return directory_get_stats(*directory).recordings;
}

TEST(a_week_of_recordings_is_kept_whatever_the_clock_does)
{
	struct directory *directory with_cleanup(directory_closep) = NULL;

	clocks = (struct clock_reading){ MARCH_FIRST_NS, NS_PER_DAY };
	restart(&directory);
	CHECK_EQ(record_for_days(directory, 10), 7);
	for (int round = 0; round < 40; round++) {
		clocks.wall_ns = unit_random_below(2 * MARCH_FIRST_NS);
		if (round % 4 == 1)
			clocks.boot_ns = 0;
		if (round % 2)
			CHECK_EQ(restart(&directory), 7);
		directory_trim(directory);
		CHECK_EQ(directory_get_stats(directory).recordings, 7);
		CHECK_EQ(record_for_days(directory, 1 + round % 3), 7);
	}
	pass_time(3 * NS_PER_DAY); /* while the agent is stopped, and the machine is not */
	CHECK_EQ(restart(&directory), 4);
}

TEST(a_recording_outstays_its_age_by_minutes_at_most)
{
	struct directory *directory with_cleanup(directory_closep) = NULL;

	restart(&directory);
	record_for_days(directory, 7);
	pass_time(NS_PER_DAY - 60 * NS_PER_SEC);
	directory_trim(directory);
	CHECK_EQ(directory_get_stats(directory).recordings, 7);
	pass_time(360 * NS_PER_SEC);
	directory_trim(directory);
	CHECK_EQ(directory_get_stats(directory).recordings, 6);
}

TEST(the_loss_of_any_days_first_recording_is_noticed_at_the_next)
{
	struct directory *directory with_cleanup(directory_closep) = NULL;

	REQUIRE_OK(directory_open(unit_path("s"), &roomy, &directory, NULL));
	for (uint64_t i = 0; i < 12; i++)
		add_recording(directory, MARCH_FIRST_NS + i / 3 * NS_PER_DAY + i % 3);
	REQUIRE(!unlink(unit_path("s/2026-03-03/000000.000000000-7.pb.zst")));
	add_recording(directory, MARCH_FIRST_NS + 4 * NS_PER_DAY);
	CHECK_EQ(directory_get_stats(directory).recordings, 12);
}

TEST(more_jumps_than_the_store_can_list_make_no_recording_older)
{
	struct store_entry entries[3 * AGES_RUNS_MAX];
	struct ages ages = { .now_ns = MARCH_FIRST_NS };

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		entries[i] = (struct store_entry){ i + 1, unit_random_below(MARCH_FIRST_NS), 0 };
		ages_add(&ages, &entries[i], 0);
		ages.now_ns += NS_PER_DAY;
	}
	CHECK_EQ(ages.run_count, AGES_RUNS_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		CHECK_LE(ages_get_ns(&ages, &entries[i]), (ARRAY_SIZE(entries) - i) * NS_PER_DAY);
	CHECK_EQ(ages_get_ns(&ages, &entries[ARRAY_SIZE(entries) - 1]), NS_PER_DAY);
}

TEST(links_in_a_store_are_not_followed)
{
	struct profile *profile auto_profile = recording_from(MARCH_FIRST_NS);
	struct directory *directory with_cleanup(directory_closep) = NULL;
	const char *outside = unit_write_text("outside/000000.000000000-1.pb.zst", "precious");

	unit_write_text("s/pushed/other", "");
	REQUIRE(!symlink(unit_path("outside"), unit_path("s/2026-03-01")));
	REQUIRE(!symlink(outside, unit_path("s/pushed/target")));
	REQUIRE_OK(directory_open(unit_path("s"), &roomy, &directory, NULL));
	CHECK_ERR(directory_add(directory, profile, NULL), -ENOTDIR);
	CHECK_ERR(bookmark_save(directory_fd(directory), "target", (struct bookmark){ 0 }), -ELOOP);
	pass_time(2000 * NS_PER_DAY);
	directory_trim(directory);
	CHECK_STR(unit_read_file(outside, NULL), "precious");
}

TEST(query_that_is_too_large_fits_in_a_shorter_time_or_in_kprof_report)
{
	struct directory *directory with_cleanup(directory_closep) = NULL;
	struct profile *part with_cleanup(profile_freep) = NULL;
	struct profile *whole with_cleanup(profile_freep) = NULL;
	struct store_query one_stack = { .max_stacks = 1 };
	const char *path = unit_path("s");
	struct error err = { 0 };

	REQUIRE_OK(directory_open(path, &roomy, &directory, NULL));
	add_recording(directory, MARCH_FIRST_NS);
	add_recording(directory, MARCH_FIRST_NS + 1);
	CHECK_ERR(store_query(path, &one_stack, &part, &err), -E2BIG);
	CHECK_ADVICE(err.text, "choose a shorter time, or use kprof report");
	REQUIRE_OK(store_query(path, &(struct store_query){ 0 }, &whole, NULL));
	one_stack.since_ns = MARCH_FIRST_NS + 1;
	REQUIRE_OK(store_query(path, &one_stack, &part, NULL));
	CHECK(part->total_count == 1 && whole->total_count == 2);
}

TEST(query_stops_at_its_limits_and_survives_no_memory)
{
	struct store_query query = { .labels = (const char *[]){ "env=prod" }, .label_count = 1 };
	struct directory *directory with_cleanup(directory_closep) = NULL;
	const char *path = unit_path("s");
	struct profile *sum = NULL;

	REQUIRE_OK(directory_open(path, &roomy, &directory, NULL));
	add_recording(directory, MARCH_FIRST_NS);
	add_recording(directory, MARCH_FIRST_NS + 1);
	CHECK_ERR(store_query(path, &(struct store_query){ .max_stacks = 1 }, &sum, NULL), -E2BIG);
	CHECK_ERR(store_query(path, &(struct store_query){ .deadline_ns = 1 }, &sum, NULL), -E2BIG);
	FOR_EACH_ALLOC_FAILURE {
		int ret = store_query(path, &query, &sum, NULL);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
		CHECK(ret || sum->total_count == 2);
		profile_free(take_ptr(sum));
	}
}

TEST(series_and_labels_are_whole_or_fail_whichever_allocation_fails)
{
	struct store_query query = { .since_ns = MARCH_FIRST_NS, .until_ns = MARCH_FIRST_NS + 3 };
	struct directory *directory with_cleanup(directory_closep) = NULL;
	const struct series_options split = { .step_ns = 2, .split_by = "env", .max_series = 1 };
	const struct label_list_options one = { "env", 1 };
	const char *path = unit_path("s");

	REQUIRE_OK(directory_open(path, &roomy, &directory, NULL));
	add_recording(directory, MARCH_FIRST_NS);
	add_recording(directory, MARCH_FIRST_NS + 2);
	FOR_EACH_ALLOC_FAILURE {
		struct series_set set with_cleanup(series_set_free) = { 0 };
		struct label_list list with_cleanup(label_list_free) = { 0 };
		int ret = store_series(path, &query, &split, &set, NULL)
				  ?: store_labels(path, &query, &one, &list, NULL);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
		CHECK(ret || (set.series.len == 1 && set.series.items[0].points[1].count == 1));
		CHECK(ret ||
		      (list.labels.len == 1 && list.labels.items[0].values.items[0].samples == 2));
	}
}

static void check_rows_after_storing(struct directory *directory, const struct profile *made)
{
	const uint64_t last = directory_last_number(directory);
	struct batch first with_cleanup(batch_free) = BATCH_INIT;
	struct batch again with_cleanup(batch_free) = BATCH_INIT;
	struct profile *read auto_profile = NULL;
	struct store_entry entry;

	REQUIRE_OK(directory_add(directory, made, NULL));
	REQUIRE_EQ(directory_after(directory, last, &entry), 1);
	REQUIRE_OK(layout_load(directory_fd(directory), &entry, &read, NULL));
	REQUIRE_OK(batch_add(&first, &entry, made));
	REQUIRE_OK(batch_add(&again, &entry, read));
	for (enum table_id table = 0; table < TABLE_COUNT; table++) {
		REQUIRE_EQ(first.rows[table].len, again.rows[table].len);
		CHECK_MEM(first.rows[table].data, again.rows[table].data, first.rows[table].len);
	}
}

TEST(rows_are_the_same_from_memory_and_from_the_store)
{
	struct directory *directory with_cleanup(directory_closep) = NULL;
	struct profile *key_as_function auto_profile = made_cpu(19);

	REQUIRE_OK(directory_open(unit_path("s"), &roomy, &directory, NULL));
	for (int i = 0; i < 10; i++) {
		struct profile *made auto_profile = made_at_random();

		check_rows_after_storing(directory, made);
	}
	made_add(key_as_function, "cgroup=/shop,version=2", "main", 1);
	made_add(key_as_function, "cgroup=/shop,version=2", "main;version", 1);
	check_rows_after_storing(directory, key_as_function);
}

TEST(stacks_are_sent_again_only_in_a_new_hour_or_after_too_many_others)
{
	struct profile *profile auto_profile = recording_from(MARCH_FIRST_NS);
	struct batch batch with_cleanup(batch_free) = BATCH_INIT;
	const struct buf *stacks = &batch.rows[TABLE_STACKS];
	const size_t row_bytes = 2 + 8 + 1 + 8; /* the day, the ID and an array of one ID */
	struct store_entry entry = { 0 };

	made_add(profile, "a=1", "main", 1);
	made_add(profile, "a=2", "main", 1);
	FOR_EACH_ALLOC_FAILURE {
		int ret;

		batch_free(&batch);
		ret = batch_add(&batch, &entry, profile);
		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
	}
	REQUIRE_OK(batch_add(&batch, &entry, profile));
	CHECK_EQ(stacks->len, row_bytes);
	profile->meta.start_ns += 3600 * NS_PER_SEC;
	REQUIRE_OK(batch_add(&batch, &entry, profile));
	CHECK_EQ(stacks->len, 2 * row_bytes);
	for (uint64_t id = 1; id <= 4 * SENT_GENERATION_IDS; id++) {
		REQUIRE(sent_ids_add(&batch.sent, id) == 1);
		if (id % (SENT_GENERATION_IDS - 10) == 0 && id <= 2 * SENT_GENERATION_IDS)
			REQUIRE_OK(batch_add(&batch, &entry, profile));
	}
	CHECK_EQ(stacks->len, 2 * row_bytes); /* while in use, it outlasted the flood */
	REQUIRE_OK(batch_add(&batch, &entry, profile));
	CHECK_EQ(stacks->len, 3 * row_bytes);
	CHECK(batch.sent.newer.len + batch.sent.older.len < 2 * SENT_GENERATION_IDS);
}

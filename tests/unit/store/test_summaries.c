/* A store gives the same answers with its summaries as from its recordings alone. */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>

#include "base/container/buf.h"
#include "profile/made.h"
#include "store/directory/directory.h"
#include "store/directory/summary.h"
#include "store/store.h"
#include "unit.h"

#define MARCH_FIRST_NS (1772323200 * NS_PER_SEC) /* date -ud 2026-03-01 +%s */
#define MINUTE_NS (60 * NS_PER_SEC)
#define HOUR_NS (60 * MINUTE_NS)

static struct clock_reading clocks = { MARCH_FIRST_NS + NS_PER_DAY, NS_PER_DAY };

static struct clock_reading read_clocks(void)
{
	return clocks;
}

static struct directory *open_store(uint64_t max_age_ns)
{
	struct directory *directory;

	REQUIRE_OK(directory_open(unit_path("store"),
				  &(struct retention){ GIB, max_age_ns, read_clocks }, &directory,
				  NULL));
	return directory;
}

static void add_recording(struct directory *directory, uint64_t start_ns, const char *host)
{
	struct profile *profile auto_profile = made_cpu(100);

	made_add(profile, "service_name=shop", "main;serve;encrypt", 1 + unit_random_below(9));
	made_add(profile, "service_name=shop", "main;serve;parse", 1 + unit_random_below(9));
	if (unit_random_below(2))
		made_add(profile, "service_name=bank,zone=a", "main;encrypt", 5);
	REQUIRE_OK(profile_add_string(profile, host, &profile->meta.host));
	profile->meta.start_ns = start_ns;
	profile->meta.duration_ns = profile->health.sampling_ns = 10 * NS_PER_SEC;
	profile->health.lost = unit_random_below(3);
	REQUIRE_OK(directory_add(directory, profile, NULL));
}

/* Ten recordings, 20 s apart and at odd nanoseconds. */
static void add_burst(struct directory *directory, uint64_t after_ns)
{
	for (uint64_t i = 0; i < 10; i++)
		add_recording(directory, MARCH_FIRST_NS + after_ns + i * 20 * NS_PER_SEC + 1234,
			      "here");
}

static void summarise(struct directory *directory)
{
	CHECK(!directory_summarise(directory, UINT64_MAX));
}

static size_t count_files(const char *pattern)
{
	glob_t found;
	size_t count = glob(unit_path(pattern), 0, NULL, &found) ? 0 : found.gl_pathc;

	globfree(&found);
	return count;
}

static void describe_series(struct buf *text, const struct store_query *query, uint64_t step_ns,
			    const char *function)
{
	struct series_options options = { step_ns, LABEL_SERVICE, 5, .code.function = function };
	struct series_set set with_cleanup(series_set_free) = { 0 };

	REQUIRE_OK(store_series(unit_path("store"), query, &options, &set, NULL));
	vec_for_each(series, &set.series)
		for (size_t i = 0; i < set.point_count; i++)
			if (series->points[i].count)
				buf_printf(text, "%s %zu %" PRIu64 " %" PRIu64 "\n", series->value,
					   i, series->points[i].count, series->points[i].weight);
}

/* The answers to every question. */
static void describe(struct buf *text, const struct store_query *query, uint64_t step_ns)
{
	struct label_list labels with_cleanup(label_list_free) = { 0 };
	struct host_list hosts with_cleanup(host_list_free) = { 0 };
	struct profile *sum auto_profile = NULL;
	const char *store = unit_path("store");

	describe_series(text, query, step_ns, NULL);
	describe_series(text, query, step_ns, "encrypt");
	REQUIRE_OK(
		store_labels(store, query, &(struct label_list_options){ NULL, 9 }, &labels, NULL));
	vec_for_each(label, &labels.labels)
		vec_for_each(value, &label->values)
			buf_printf(text, "%s=%s %" PRIu64 "\n", label->key, value->text,
				   value->samples);
	REQUIRE_OK(store_hosts(store, query, &hosts, NULL));
	vec_for_each(host, &hosts.hosts)
		buf_printf(text, "%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", host->name,
			   host->first_ns, host->last_ns, host->recordings, host->health.lost);
	REQUIRE_OK(store_query(store, query, &sum, NULL));
	buf_puts(text, made_write(sum, "folded", NULL));
}

static void describe_ranges(struct buf *text)
{
	static const uint64_t ranges[][3] = {
		{ 0, 13 * HOUR_NS, MINUTE_NS },
		{ 0, 13 * HOUR_NS, 6 * HOUR_NS },
		{ 6 * HOUR_NS + MINUTE_NS, 12 * HOUR_NS + 6 * MINUTE_NS, HOUR_NS },
		/* These bounds lie within the microsecond of a start. */
		{ 6 * HOUR_NS + 1100, 7 * HOUR_NS + 1100, 20 * NS_PER_SEC },
	};
	const char *const bank = LABEL_SERVICE "=bank";

	for (size_t i = 0; i < 2 * ARRAY_SIZE(ranges); i++) {
		const uint64_t *range = ranges[i / 2];

		describe(text,
			 &(struct store_query){ MARCH_FIRST_NS + range[0],
						MARCH_FIRST_NS + range[1], &bank, i % 2,
						.needs_no_addresses = true },
			 range[2]);
	}
}

TEST(summaries_change_no_answer)
{
	struct directory *directory with_cleanup(directory_closep) = open_store(99 * NS_PER_DAY);
	auto_buf struct buf without = { 0 };
	auto_buf struct buf with = { 0 };

	add_burst(directory, 0);
	add_burst(directory, 6 * HOUR_NS);
	add_burst(directory, 7 * HOUR_NS);
	add_recording(directory, MARCH_FIRST_NS + 8 * HOUR_NS, "here");
	add_burst(directory, 12 * HOUR_NS);
	add_burst(directory, 12 * HOUR_NS + 5 * MINUTE_NS);
	describe_ranges(&without);
	summarise(directory);
	/* The hours 6 and 7, the 6 hours that hold them, and the 5 minutes before the last. */
	CHECK_EQ(count_files("store/summaries/*.totals"), 4);
	CHECK_EQ(count_files("store/summaries/*.stacks"), 4);
	describe_ranges(&with);
	CHECK_CONTAINS(without.data, "main;serve;encrypt");
	CHECK_STR(with.data, without.data);
}

static int64_t count_samples(bool needs_no_addresses)
{
	struct profile *sum auto_profile = NULL;

	REQUIRE_OK(store_query(unit_path("store"),
			       &(struct store_query){ .needs_no_addresses = needs_no_addresses },
			       &sum, NULL));
	return sum->total_count;
}

static void for_each_file(const char *pattern, int (*act)(const char *path))
{
	glob_t found;

	REQUIRE(!glob(unit_path(pattern), 0, NULL, &found));
	for (size_t i = 0; i < found.gl_pathc; i++)
		CHECK(!act(found.gl_pathv[i]));
	globfree(&found);
}

static int empty_file(const char *path)
{
	return truncate(path, 0);
}

static struct directory *three_hours(uint64_t max_age_ns)
{
	struct directory *directory = open_store(max_age_ns);

	for (uint64_t hour = 0; hour < 3; hour++)
		add_burst(directory, hour * HOUR_NS);
	summarise(directory);
	return directory;
}

TEST(summary_is_read_in_place_of_its_recordings_unless_addresses_are_needed)
{
	int64_t all;

	directory_close(three_hours(99 * NS_PER_DAY));
	all = count_samples(false);
	for_each_file("store/2026-03-01/01*", empty_file);
	CHECK_EQ(count_samples(true), all);
	CHECK_LT(count_samples(false), all);
}

TEST(damaged_or_outdated_summary_is_passed_over)
{
	struct directory *directory with_cleanup(directory_closep) = three_hours(99 * NS_PER_DAY);
	const int64_t all = count_samples(false);

	for_each_file("store/2026-03-01/010020*", unlink);
	CHECK_LT(count_samples(true), all);
	CHECK_EQ(count_samples(true), count_samples(false));

	add_burst(directory, 3 * HOUR_NS);
	summarise(directory);
	for_each_file("store/summaries/*", empty_file);
	CHECK_EQ(count_samples(true), count_samples(false));
}

TEST(summaries_count_towards_the_size_and_go_with_their_recordings)
{
	struct directory *directory with_cleanup(directory_closep) = three_hours(NS_PER_DAY);

	/* The hour, and its first 5 minutes. */
	CHECK_EQ(count_files("store/summaries/*"), 4);
	CHECK_EQ(directory_get_stats(directory).size_bytes, (30 + 4) * LAYOUT_BLOCK_BYTES);
	unit_write_text("store/summaries/notes.totals", "not kprof's");
	clocks.wall_ns += 3 * NS_PER_DAY;
	clocks.boot_ns += 3 * NS_PER_DAY;
	directory_trim(directory);
	summarise(directory);
	CHECK_EQ(count_files("store/2026*/*"), 0);
	CHECK_EQ(count_files("store/summaries/*"), 1);
}

TEST(block_of_two_hosts_gets_no_summary)
{
	struct directory *directory with_cleanup(directory_closep) = open_store(99 * NS_PER_DAY);

	add_burst(directory, 0);
	add_burst(directory, HOUR_NS);
	add_recording(directory, MARCH_FIRST_NS + HOUR_NS + 4 * MINUTE_NS, "renamed");
	add_burst(directory, 2 * HOUR_NS);
	summarise(directory);
	CHECK_EQ(count_files("store/summaries/*"), 0);
}

TEST(recordings_of_one_interval_keep_their_types_and_count_their_time_once)
{
	struct directory *directory with_cleanup(directory_closep) = open_store(99 * NS_PER_DAY);
	const char *const resident = LABEL_TYPE "=resident";
	struct store_query query = { MARCH_FIRST_NS, MARCH_FIRST_NS + 3 * HOUR_NS, &resident,
				     .needs_no_addresses = true };
	struct host_list hosts with_cleanup(host_list_free) = { 0 };
	struct buf texts[2] = { 0 };

	for (uint64_t start_ns = query.since_ns; start_ns < query.until_ns;
	     start_ns += HOUR_NS / 5) {
		struct profile *other auto_profile = made_cpu(100);

		add_recording(directory, start_ns, "here");
		REQUIRE_OK(profile_add_string(other, "resident", &other->meta.sources[0].type));
		REQUIRE_OK(profile_add_string(other, "here", &other->meta.host));
		made_add(other, "service_name=shop", "main;grow", 2);
		other->meta.start_ns = start_ns;
		other->meta.duration_ns = other->health.sampling_ns = 10 * NS_PER_SEC;
		REQUIRE_OK(directory_add(directory, other, NULL));
	}
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		for (query.label_count = 0; query.label_count < 2; query.label_count++)
			describe(&texts[i], &query, HOUR_NS);
		summarise(directory);
	}
	CHECK_EQ(count_files("store/summaries/*"), 2);
	CHECK_CONTAINS(texts[1].data, "main;grow 30");
	CHECK_STR(texts[1].data, texts[0].data);
	REQUIRE_OK(store_hosts(unit_path("store"), &(struct store_query){ 0 }, &hosts, NULL));
	CHECK_EQ(hosts.hosts.items->health.sampling_ns, 150 * NS_PER_SEC);
	buf_free(&texts[0]);
	buf_free(&texts[1]);
}

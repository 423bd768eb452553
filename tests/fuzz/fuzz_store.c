/* What is read back from a store: a directory's names and files, a secret, ClickHouse's answers. */
#include "profile_checks.h"
#include "store/backend/secret.h"
#include "store/clickhouse/query/intervals.h"
#include "store/clickhouse/query/overview.h"
#include "store/clickhouse/query/query.h"
#include "store/clickhouse/upkeep/retention.h"
#include "store/directory/ages.h"
#include "store/directory/bookmark.h"
#include "store/directory/layout.h"

static const struct store_query query = { .group_by = (const char *[]){ "pod" },
					  .group_by_count = 1 };

/* The parts are names and contents of files, in turn. */
static void read_directory(const uint8_t *data, size_t size)
{
	struct profile *sum with_cleanup(profile_freep) = NULL;
	struct cursor input = cursor_over(data, size);
	store_entry_vec entries auto_vec = { 0 };
	struct ages ages;

	fuzz_dir_empty();
	for (int i = 0; i < 4 && cursor_left(&input); i++) {
		struct cursor name = fuzz_next_part(&input);

		fuzz_file(fuzz_text(name.data, name.size), fuzz_next_part(&input));
	}
	ages_load(&ages, fuzz_dir_fd(), 0, (struct clock_reading){ 0 });
	FUZZ_CHECK(ages.run_count <= AGES_RUNS_MAX);
	FUZZ_CHECK(bookmark_highest(fuzz_dir_fd()) <= INT64_MAX);
	FUZZ_CHECK(!layout_list(fuzz_dir_fd(), 0, 0, &entries));
	vec_for_each(entry, &entries)
		FUZZ_CHECK(entry->number <= INT64_MAX);
	store_query(fuzz_dir(), &query, &sum, NULL);
}

/* A secret goes into an HTTP header, which a line break would end. */
static void read_secret(const uint8_t *data, size_t size)
{
	auto_free char *secret = NULL;

	if (!secret_load(fuzz_file("secret", cursor_over(data, size)), "", &secret, NULL))
		FUZZ_CHECK(*secret && !strpbrk(secret, "\r\n"));
}

static struct cursor answers;

/* The linker puts this in the place of http_post(), so nothing is sent anywhere. */
__typeof__(http_post) __wrap_http_post;

int __wrap_http_post(struct http_client *client UNUSED, const struct http_request *request UNUSED,
		     struct http_answer *answer, struct error *err UNUSED)
{
	struct cursor body = fuzz_next_part(&answers);

	answer->status = 200;
	buf_add(&answer->body, body.data, body.size);
	return 0;
}

/* The parts are the server's answers, in turn. */
static void read_clickhouse(const uint8_t *data, size_t size)
{
	const struct sql_server server = { .host = "server", .database = "kprof" };
	struct profile *sum with_cleanup(profile_freep) = NULL;

	answers = cursor_over(data, size);
	retention_expire(&server, NS_PER_DAY, &(struct time_witness){ 0 }, NULL);
	answers = cursor_over(data, size);
	if (!schema_read(&server, &(struct schema){ 0 }, NULL) &&
	    !query_run(&server, &query, &sum, NULL))
		fuzz_check_profile(sum, size);
}

/* The same, for the questions that read no stacks. */
static void read_overview(const uint8_t *data, size_t size)
{
	struct sql_server server = { .host = "server", .database = "kprof" };
	struct host_list hosts with_cleanup(host_list_free) = { 0 };
	const struct series_options split = { NS_PER_SEC, "pod", .max_series = 2 };
	const struct label_list_options few = { NULL, 2 };
	struct series_set set with_cleanup(series_set_free) = { .point_count = 4 };
	struct label_list list with_cleanup(label_list_free) = { 0 };
	struct question series = { QUESTION_SERIES, &query, .series_options = &split,
				   .series = &set };
	struct question labels = { QUESTION_LABELS, &query, .label_options = &few,
				   .labels = &list };

	answers = cursor_over(data, size);
	overview_series(&server, &series, NULL);
	FUZZ_CHECK(set.series.len <= 3);
	overview_labels(&server, &labels, NULL);
	vec_for_each(label, &list.labels)
		FUZZ_CHECK(label->values.len <= 2);
	server.has_rollups = true;
	intervals_hosts(&server, &(struct question){ QUESTION_HOSTS, &query, .hosts = &hosts },
			NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_parser_fn *const parsers[] = { read_directory, read_secret, read_clickhouse,
					    read_overview };

	fuzz_one_of(parsers, ARRAY_SIZE(parsers), data, size);
	return 0;
}

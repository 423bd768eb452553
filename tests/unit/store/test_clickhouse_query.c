#include "profile/made.h"
#include "store/clickhouse/query/query.h"
#include "store/clickhouse/row_binary.h"
#include "store/fake_server.h"
#include "unit.h"

/* In the order in which a query asks. */
enum {
	TYPES,
	SUMS,
	LABEL_SETS,
	DESCRIPTION,
	CAUSES,
	STACKS,
	FRAMES,
	ANSWER_COUNT
};

struct answers {
	struct buf bodies[ANSWER_COUNT];
};

static void answers_free(struct answers *answers)
{
	for (size_t i = 0; i < ANSWER_COUNT; i++)
		buf_free(&answers->bodies[i]);
}

static void add_strings(struct buf *row, const char *const *texts)
{
	for (; *texts; texts++)
		row_add_string(row, *texts);
}

#define STRINGS(row, ...) add_strings(row, (const char *const[]){ __VA_ARGS__, NULL })
#define NUMBERS(row, ...)                                                                          \
	buf_add(row, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

/* Three samples of app;main that weigh 3,000, from intervals of different periods. */
static struct answers make_answers(const char *type)
{
	const uint64_t stack_id = 5, labels_hash = 9, frame_id = 1;
	struct answers made = { 0 };
	struct buf *bodies = made.bodies;

	STRINGS(&bodies[TYPES], type);
	NUMBERS(&bodies[SUMS], stack_id ^ labels_hash, labels_hash, 3, 3000);
	NUMBERS(&bodies[LABEL_SETS], labels_hash);
	STRINGS(&bodies[LABEL_SETS], "app", "", "");
	STRINGS(&bodies[DESCRIPTION], "count", "host");
	NUMBERS(&bodies[DESCRIPTION], 500, 2000, 7, 99, 92, 3, 0, 3, 50, 4096);
	NUMBERS(&bodies[STACKS], stack_id);
	row_add_length(&bodies[STACKS], 1);
	NUMBERS(&bodies[STACKS], frame_id);
	NUMBERS(&bodies[FRAMES], frame_id);
	STRINGS(&bodies[FRAMES], "main", "", "", "", "", "");
	row_add_uint(&bodies[FRAMES], 0, sizeof(uint32_t));
	NUMBERS(&bodies[FRAMES], 0);
	STRINGS(&bodies[FRAMES], "user", "");
	return made;
}

static int ask(const struct answers *answers, struct profile **sum)
{
	fake_server_answer(answers->bodies, ANSWER_COUNT);
	return query_run(&(struct sql_server){ .host = "server", .database = "kprof" },
			 &(struct store_query){ 0 }, sum, NULL);
}

TEST(a_sum_is_measured_by_weight_only_if_its_type_has_weights)
{
	static const char *const cases[][2] = { { "page_faults", "app;main 3000\n" },
						{ "samples", "app;main 3\n" },
						{ "", "app;main 3\n" } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct answers answers with_cleanup(answers_free) = make_answers(cases[i][0]);
		struct profile *sum auto_profile = NULL;

		REQUIRE_OK(ask(&answers, &sum));
		CHECK_STR(made_write(sum, "folded", NULL), cases[i][1]);
	}
}

TEST(a_query_is_whole_or_fails_whichever_allocation_fails)
{
	struct answers answers with_cleanup(answers_free) = make_answers("page_faults");

	FOR_EACH_ALLOC_FAILURE {
		struct profile *sum auto_profile = NULL;
		int ret = ask(&answers, &sum);

		unit_fail_alloc(0);
		if (ret)
			CHECK_ERR(ret, -ENOMEM);
		else
			CHECK_STR(made_write(sum, "folded", NULL), "app;main 3000\n");
	}
}

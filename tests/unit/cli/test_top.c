#include "base/clock.h"
#include "cli/top/list.h"
#include "cli/top/snapshot.h"
#include "profile/made.h"
#include "unit.h"

/* One second in which main() spent `a` samples in alpha() and `b` in beta(). */
static struct profile *second_of(int a, int b)
{
	struct profile *profile = made_from_text(unit_format("main;alpha %d\nmain;beta %d", a, b));

	profile->health.sampling_ns = NS_PER_SEC;
	return profile;
}

static const char *selected(const struct top_list *list)
{
	return list->rows.items[list->selected].function->frame->name;
}

TEST(window_forgets_old_intervals)
{
	struct recent window with_cleanup(recent_clear) = { .length_ns = 3 * NS_PER_SEC };
	struct top_snapshot snapshot with_cleanup(top_snapshot_free) = { 0 };

	for (int count = 1; count <= 10000; count *= 10)
		REQUIRE_OK(recent_add(&window, second_of(count, 0)));
	FOR_EACH_ALLOC_FAILURE {
		int ret = top_snapshot_take(&snapshot, &window, &(struct view_options){ 0 }, NULL);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
	}
	CHECK_EQ(snapshot.view->total, 11100);
}

TEST(selection_follows_its_function_through_new_snapshots)
{
	struct recent window with_cleanup(recent_clear) = { .length_ns = NS_PER_SEC };
	struct top_snapshot snapshot with_cleanup(top_snapshot_free) = { 0 };
	struct top_list list with_cleanup(top_list_free) = { 0 };
	const int seconds[][2] = { { 9, 1 }, { 1, 9 }, { 5, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(seconds); i++) {
		REQUIRE_OK(recent_add(&window, second_of(seconds[i][0], seconds[i][1])));
		REQUIRE_OK(
			top_snapshot_take(&snapshot, &window, &(struct view_options){ 0 }, NULL));
		REQUIRE_OK(top_list_build(&list, &snapshot.functions));
		if (i == 0) {
			CHECK_STR(selected(&list), "alpha");
			REQUIRE_OK(top_list_move(&list, 1));
		} else if (i == 1) {
			CHECK_EQ(list.selected, 0);
			CHECK_STR(selected(&list), "beta");
			REQUIRE_OK(top_list_open(&list));
		}
	}
	CHECK_STR(top_list_opened(&list), "beta");
	CHECK(!list.subject && !list.rows.len);
	CHECK_OK(top_list_move(&list, -5));
	CHECK_OK(top_list_open(&list));
	top_list_back(&list);
	list.by_total = true;
	REQUIRE_OK(top_list_build(&list, &snapshot.functions));
	CHECK_STR(selected(&list), "main"); /* of equal totals, the caller comes first */
	CHECK_OK(top_list_move(&list, 1000));
	CHECK_STR(selected(&list), "alpha");
}

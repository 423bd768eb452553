/* When advice is withheld. That it works when it is given is shown in tests/e2e/advice. */
#include "advice/advice.h"
#include "unit.h"

static const char *text_for(const struct profile_meta meta, enum cause cause)
{
	return unit_format("%s", advice_for(&(struct profile){ .meta = meta }, cause).text);
}

TEST(an_option_is_blamed_only_if_it_was_given)
{
	const struct profile_meta copy = { .run_options = RUN_UNWIND_COPY | RUN_JVM_ATTACH };
	const struct profile_meta unknown = { 0 };

	CHECK_CONTAINS(text_for(copy, CAUSE_STACK_TOO_LARGE), "--unwind copy");
	CHECK_STR(text_for(copy, CAUSE_NO_FRAME_POINTER), "");
	CHECK(!strstr(text_for(copy, CAUSE_JVM_NO_MAP), "--no-jvm-attach"));
	CHECK_STR(text_for(unknown, CAUSE_STACK_TOO_LARGE), "");
	CHECK_STR(text_for(unknown, CAUSE_JVM_NO_MAP), "");
	CHECK_STR(advice_for_address(CAUSE_JVM_NO_MAP), NULL);
}

TEST(a_limit_is_raised_only_if_it_is_known_and_can_be)
{
	CHECK_CONTAINS(text_for((struct profile_meta){ .max_depth = 8191 }, CAUSE_MAX_DEPTH),
		       "8192");
	CHECK_STR(text_for((struct profile_meta){ .max_depth = 8192 }, CAUSE_MAX_DEPTH), "");
	CHECK_STR(text_for((struct profile_meta){ 0 }, CAUSE_MAX_DEPTH), "");
	CHECK_CONTAINS(
		text_for((struct profile_meta){ .profile_bytes_max = 8 * GIB }, CAUSE_PROFILE_FULL),
		" 32768M");
	CHECK_STR(text_for((struct profile_meta){ 0 }, CAUSE_PROFILE_FULL), "");
}

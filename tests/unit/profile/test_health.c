#include <string.h>

#include "profile/health.h"
#include "unit.h"

static const char *subjects_of(const struct health *health, enum cause cause)
{
	return unit_format("%s", health_describe(health, cause).text +
					 strlen(cause_info(cause)->description));
}

TEST(merged_runs_name_each_subject_once_and_under_its_own_cause)
{
	struct health sum = { 0 }, more = { 0 };

	health_add_subject(&sum, CAUSE_PYTHON_UNSUPPORTED, "PyPy 3.9");
	health_add_subject(&more, CAUSE_PYTHON_UNSUPPORTED, "CPython\0333.99");
	health_add_subject(&more, CAUSE_PYTHON_UNSUPPORTED, "PyPy 3.9");
	health_add_subject(&more, CAUSE_THROTTLED, "");
	health_add(&sum, &more);
	CHECK_STR(subjects_of(&sum, CAUSE_PYTHON_UNSUPPORTED), ": PyPy 3.9, CPython 3.99");
	CHECK_STR(subjects_of(&sum, CAUSE_THROTTLED), "");
	CHECK(!health_has_subject(&sum, CAUSE_THROTTLED));
}

TEST(subjects_are_bounded_in_number_and_length)
{
	struct health health = { 0 };

	for (int i = 0; i < 100; i++)
		health_add_subject(&health, CAUSE_THROTTLED, unit_format("%-200d", i));
	CHECK_EQ(strlen(subjects_of(&health, CAUSE_THROTTLED)),
		 HEALTH_SUBJECTS_MAX * (CAUSE_SUBJECT_BYTES + 1));
}

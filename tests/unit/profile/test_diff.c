#include <math.h>

#include "base/container/buf.h"
#include "profile/diff/noise.h"
#include "profile/diff/regression.h"
#include "profile/made.h"
#include "unit.h"

#define auto_diff with_cleanup(diff_freep)

static const struct view_options as_it_is = { 0 };

static const char *calls_text(const struct functions *functions, const call_vec *calls)
{
	const char *text = "";

	vec_for_each(call, calls)
		text = unit_format("%s%s=%d ", text,
				   functions->list.items[call->function].frame->name,
				   (int)call->sums.now.value);
	return text;
}

TEST(recursion_and_inlined_copies_count_once_in_either_direction)
{
	struct profile *profile auto_profile = made_from_text("m;f;f;f 4\nm;g;f_[i];h 2\nm 1\n");

	for (int reverse = 0; reverse < 2; reverse++) {
		struct view *view with_cleanup(view_freep) = NULL;
		struct functions functions with_cleanup(functions_free) = { 0 };
		call_vec calls auto_vec = { 0 };
		uint32_t f;

		REQUIRE_OK(view_new(profile, &(struct view_options){ .reverse = reverse }, &view,
				    NULL));
		REQUIRE_OK(functions_init(&functions, view));
		REQUIRE_EQ(functions.hottest.len, 4);
		f = functions.hottest.items[0];
		CHECK_STR(functions.list.items[f].frame->name, "f");
		CHECK_EQ(functions.list.items[f].self.value, 4);
		CHECK_EQ(functions.list.items[f].total.value, 6);
		REQUIRE_OK(functions_callers(&functions, f, &calls));
		CHECK_STR(calls_text(&functions, &calls), "f=4 m=4 g=2 ");
		REQUIRE_OK(functions_callees(&functions, f, &calls));
		CHECK_STR(calls_text(&functions, &calls), "f=4 h=2 ");
	}
}

static struct stack_sum plain(int64_t samples)
{
	return (struct stack_sum){ samples, (double)samples };
}

static double log_choose(double n, double k)
{
	return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1);
}

/* Fisher's exact test, as twice the chance of `hits2` or more. */
static double exact_chance(int hits1, int n1, int hits2, int n2)
{
	int hits = hits1 + hits2;
	double sum = 0;

	for (int k = hits2; k <= MIN(hits, n2); k++)
		sum += exp(log_choose(n2, k) + log_choose(n1, hits - k) -
			   log_choose(n1 + n2, hits));
	return 2 * sum;
}

TEST(the_chance_is_close_to_that_of_the_exact_test)
{
	static const int cases[][4] = {
		{ 300, 1000, 380, 1000 }, { 0, 1000, 15, 1000 },   { 10, 100, 30, 100 },
		{ 20, 10000, 4, 100 },	  { 5, 200, 1500, 20000 }, { 5000, 100000, 5600, 100000 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const int *c = cases[i];
		double chance = noise_chance(plain(c[0]), plain(c[1]), plain(c[2]), plain(c[3]));
		double ratio = chance / exact_chance(c[0], c[1], c[2], c[3]);

		/* With a nearly empty cell it errs on the side of noise. */
		CHECK_MSG(ratio > 0.75 && ratio < (MIN(c[0], c[2]) < 5 ? 3 : 1.5), "case %zu: %g",
			  i, ratio);
	}
}

#define FUNCTIONS 60

/* Function N gets about 1/N of the samples; `extra` more go to the tenth. */
static struct profile *draw(int samples, int extra)
{
	struct buf text auto_buf = { 0 };
	int counts[FUNCTIONS] = { [10] = extra };

	for (int i = 0; i < samples; i++)
		counts[(int)pow(FUNCTIONS, (double)unit_random_below(1 << 20) / (1 << 20))]++;
	for (int i = 1; i < FUNCTIONS; i++)
		buf_printf(&text, "main;group%d;f%d %d\n", i % 5, i, counts[i]);
	return made_from_text(text.data);
}

TEST(noise_is_rarely_a_change_and_a_real_change_is_found)
{
	int false_alarms = 0, found = 0;

	for (int round = 0; round < 220; round++) {
		bool has_change = round >= 200;
		struct profile *before auto_profile = draw(500, 0);
		struct profile *after auto_profile = draw(2000, has_change ? 250 : 0);
		struct diff *diff auto_diff = NULL;
		const struct diff_function *first;
		struct regression grown;

		REQUIRE_OK(diff_new(before, after, DIFF_BY_SHARE, &as_it_is, &diff, NULL));
		first = &diff->functions.items[0];
		if (has_change)
			found += regression_find(diff, 0.05, &grown) &&
				 grown.frame == first->frame && !strcmp(first->frame->name, "f10");
		else
			false_alarms += !first->self.is_noise || !first->total.is_noise;
	}
	CHECK_LE(false_alarms, 8); /* at most 2 are expected */
	CHECK_GE(found, 18);
}

/* Whether 5,120 of 10,240 samples becoming 6,400 is noise, if they have these labels. */
static bool is_growth_noise(const char *labels)
{
	struct profile *before auto_profile = made_cpu(1000), *after auto_profile = made_cpu(1000);
	struct diff *diff auto_diff = NULL;

	made_add(before, labels, "deep", 5120);
	made_add(after, labels, "deep", 6400);
	made_add(before, "", "shallow", 5121);
	made_add(after, "", "shallow", 3841);
	REQUIRE_OK(diff_new(before, after, DIFF_BY_SHARE, &as_it_is, &diff, NULL));
	return diff->functions.items[0].self.is_noise;
}

TEST(scaled_counts_are_only_as_sure_as_the_walks_behind_them)
{
	CHECK(!is_growth_noise(""));
	CHECK(!is_growth_noise("one_in=2"));
	CHECK(is_growth_noise("one_in=256"));
}

TEST(one_long_wait_is_one_sample)
{
	struct profile *before auto_profile = made_cpu(1000), *after auto_profile = made_cpu(1000);
	struct diff *diff auto_diff = NULL;

	before->meta.sources[0].measure = after->meta.sources[0].measure = MEASURE_WEIGHT_US;
	made_add(before, "", "short", 1000);
	made_add(after, "", "short", 1000);
	after->meta.sources[0].period *= 500;
	made_add(after, "", "long", 1);
	REQUIRE_OK(diff_new(before, after, DIFF_BY_SHARE, &as_it_is, &diff, NULL));
	REQUIRE_EQ(diff->functions.len, 2);
	vec_for_each(function, &diff->functions) {
		CHECK_NEAR(fabs(function->self.after - function->self.before), 1.0 / 3, 1e-9);
		CHECK(function->self.is_noise);
	}
}

static const char *written(const struct diff *diff, const char *format)
{
	auto_free char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	CHECK_OK(format_by_name(format)->write_diff(diff, &(struct write_options){ 0 }, out, NULL));
	fclose(out);
	return unit_format("%s", text);
}

TEST(runs_of_different_length_compare_by_share)
{
	struct profile *before auto_profile = made_from_text("m;gone 300\nm;same 700\n");
	struct profile *after auto_profile = made_from_text("m;new 2900\nm;same 7100\n");
	struct diff *diff auto_diff = NULL;

	FOR_EACH_ALLOC_FAILURE {
		int ret = diff_new(before, after, DIFF_BY_SHARE, &as_it_is, &diff, NULL);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
	}
	REQUIRE(diff);
	CHECK_STR(written(diff, "folded"), "m;gone 3000 0\nm;new 0 2900\nm;same 7000 7100\n");
	CHECK_CONTAINS(written(diff, "table"),
		       " 30.00%    0.00%    -30.00   30.00%    0.00%    -30.00  gone\n"
		       "  0.00%   29.00%    +29.00    0.00%   29.00%    +29.00  new\n"
		       " 70.00%   71.00%    ~+1.00   70.00%   71.00%    ~+1.00  same\n");
	CHECK(diff_change(diff, plain(700), plain(7100)).is_noise);
	CHECK(!diff_change(diff, plain(700), plain(5000)).is_noise);
}

/* A count that is Poisson-distributed, nearly. */
static int about(int mean)
{
	int count = 0;

	for (int i = 0; i < 20 * mean; i++)
		count += !unit_random_below(20);
	return count;
}

static struct profile *whole_run(unsigned int hz, int parse_ms, int draw_ms)
{
	struct profile *profile = made_cpu(hz);

	made_add(profile, "", "main;parse", about(parse_ms * (int)hz / 1000));
	made_add(profile, "", "main;draw", about(draw_ms * (int)hz / 1000));
	profile->meta.whole_runs = 1;
	return profile;
}

TEST(by_time_a_program_that_is_slower_everywhere_fails_and_the_same_one_passes_at_any_rate)
{
	int false_alarms = 0, found = 0;

	for (int round = 0; round < 220; round++) {
		int slowness = round < 200 ? 1 : 2;
		struct profile *before auto_profile = whole_run(1000, 300, 700);
		struct profile *after auto_profile = whole_run(250, slowness * 300, slowness * 700);
		struct diff *diff auto_diff = NULL;
		struct regression grown;

		REQUIRE_OK(diff_new(before, after, DIFF_BY_RUN, &as_it_is, &diff, NULL));
		*(round < 200 ? &false_alarms : &found) += regression_find(diff, 0, &grown);
	}
	CHECK_LE(false_alarms, 5); /* at most 1 is expected */
	CHECK_EQ(found, 20);
}

static bool fails_by_share(const char *before_text, const char *after_text)
{
	struct profile *before auto_profile = made_from_text(before_text);
	struct profile *after auto_profile = made_from_text(after_text);
	struct diff *diff auto_diff = NULL;
	struct regression grown;

	REQUIRE_OK(diff_new(before, after, DIFF_BY_SHARE, &as_it_is, &diff, NULL));
	return regression_find(diff, 0.05, &grown);
}

TEST(a_new_function_counts_only_beyond_those_that_have_gone)
{
	const char *before = "m;old 300\nm;same 700\n";

	CHECK(!fails_by_share(before, "m;new 300\nm;same 700\n"));
	CHECK(!fails_by_share(before, "m;half 150\nm;rest 150\nm;same 700\n"));
	CHECK(fails_by_share(before, "m;new 600\nm;same 700\n"));
	CHECK(fails_by_share(before, "m;new 300\nm;old 300\nm;same 700\n"));
}

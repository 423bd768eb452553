/*
 * Samples over time: what store_series() gives, and what a chart of cores by service draws.
 *
 * The query's range is cut into steps, and each recording counts whole in the step where it starts.
 * So some points add up to exactly the profile of their part of the range, and a weight in
 * nanoseconds divided by the step is cores. A step should be a multiple of the agents' interval.
 *
 * A source adds what it finds to a `struct series_sums`, in any order. series_set_build() then
 * picks the heaviest values, so that every source ranks and cuts alike.
 */
#pragma once

#include "base/container/hashmap.h"
#include "base/container/strtab.h"
#include "base/error.h"
#include "profile/profile.h"

#define SERIES_POINTS_MAX 4096
#define SERIES_MAX 256
#define SERIES_SUMS_MAX (1 << 21) /* pairs of a value and a step that have samples */

#define SERIES_WORDS_MAX 16

/*
 * Chooses the samples whose stack has some frame, inlined ones included. A sample counts once,
 * however many of its frames match. Zeroed chooses every sample.
 */
struct series_code {
	const char *function; /* a frame's whole name, without a suffix; or NULL */

	/* Or parts of its name, or of its module's base name. ASCII letters match in either case.
	 */
	const char *const *words;
	size_t word_count;

	/* Names a profile's unnamed frames, so that they can match too (resolver.h); or NULL. */
	int (*add_names)(void *ctx, struct profile *profile, struct error *err);
	void *names_ctx;
};

struct series_options {
	uint64_t step_ns;
	const char *split_by; /* a label's key, or NULL for one series with the empty value */
	size_t max_series;    /* 1 to SERIES_MAX; one more series holds all the other values */
	struct series_code code;
};

static inline bool series_code_is_set(const struct series_code *code)
{
	return code->function || code->word_count;
}

/* `module` is a path, or "". */
bool series_code_matches(const struct series_code *code, const char *name, const char *module);

struct series_point {
	uint64_t count;	 /* of samples */
	uint64_t weight; /* in the set's unit */
};

struct series {
	const char *value; /* of the label; NULL for the series of all the other values */
	struct series_point total;
	struct series_point *points; /* one for each step; the first starts with the range */
};

/* Zeroed is empty. It owns all that it points to. */
struct series_set {
	const char *type, *unit; /* as in a profile; NULL if nothing matched */
	const char *other_type;	 /* one that matched too and was passed over, or NULL */
	size_t point_count;
	VEC(struct series) series; /* the heaviest first, equals by value; the other values last */
	struct strtab strings;
};

void series_set_free(struct series_set *set);

struct series_sums {
	struct strtab values;
	struct hashmap points; /* by value and step */
};

struct series_sums series_sums_new(void);

/* Leaves it empty and usable. */
void series_sums_free(struct series_sums *sums);

/*
 * A `value` of NULL stands for values that are known not to be among the heaviest. 0, -ENOMEM, or
 * -E2BIG past SERIES_SUMS_MAX.
 */
int series_sums_add(struct series_sums *sums, const char *value, uint32_t step,
		    struct series_point amount);

/* Copies the three names into the set. Each may be NULL. 0 or -ENOMEM. */
int series_set_describe(struct series_set *set, const char *type, const char *unit,
			const char *other_type);

/* Fills a set whose `point_count` is above every step that was added. 0 or -ENOMEM. */
int series_set_build(struct series_set *set, const struct series_sums *sums, size_t max_series);

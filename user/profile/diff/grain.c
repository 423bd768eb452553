#include "profile/diff/grain.h"

#include <math.h>

#include "profile/merge.h"

/* Among real samples, many stacks were seen only once or twice. */
#define RARE_COUNT 2
#define RARE_ONE_IN 10

/* This many numbers have a common divisor this large only if it is the period. */
#define MANY_STACKS 10
#define LEAST_DIVISOR 10

/* Where a few numbers leave the period open, the profile is taken to have this many samples. */
#define FEWEST_SAMPLES 100

/* A smaller guess is not believed: 4 kHz in microseconds, or ten times that without a divisor. */
#define LEAST_PERIOD 250
#define LEAST_UNEVEN_PERIOD 2500

/* No real count but the smallest recurs in this many stacks, and in a tenth of all. */
#define LEAST_REPEATS 3

typedef VEC(int64_t) number_vec;

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static int64_t common_divisor(int64_t a, int64_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

/* The most frequent of the sorted numbers, if it is frequent enough to be a period; else 0. */
static int64_t usual_number(const number_vec *numbers)
{
	size_t most = MAX(LEAST_REPEATS, numbers->len / RARE_ONE_IN) - 1, repeats = 0;
	int64_t usual = 0;

	for (size_t i = 0; i < numbers->len; i++) {
		repeats = i && numbers->items[i] == numbers->items[i - 1] ? repeats + 1 : 1;
		if (repeats > most) {
			most = repeats;
			usual = numbers->items[i];
		}
	}
	return usual;
}

/* Only the text of --wall and --off-cpu has this frame, and its numbers are microseconds. */
static bool has_waits(const struct profile *profile)
{
	vec_for_each(function, &profile->functions) {
		if (!strcmp(profile_string(profile, function->name), FRAME_NAME_RUNNABLE))
			return profile_is_bare(profile);
	}
	return false;
}

/* The numbers are positive and sorted. */
static double guess(const number_vec *numbers, bool are_microseconds)
{
	int64_t divisor = 0, median = numbers->items[(numbers->len - 1) / 2];
	const int64_t usual = usual_number(numbers);
	double largest = 0, size;

	vec_for_each(number, numbers) {
		divisor = common_divisor(*number, divisor);
		largest += (double)*number / FEWEST_SAMPLES;
	}
	if (divisor >= LEAST_DIVISOR && numbers->len >= MANY_STACKS)
		return (double)divisor;
	if (are_microseconds)
		return fmin(GRAIN_OF_WAITS_US, largest);
	/* Timed waits, or a counter's first periods, lie among the multiples of the period. */
	if (usual >= LEAST_PERIOD && numbers->len >= MANY_STACKS)
		return (double)usual;
	if (numbers->items[numbers->len / RARE_ONE_IN] <= RARE_COUNT && numbers->len >= RARE_ONE_IN)
		return 1;
	/* Periods that vary, or that were rounded, leave no divisor. The usual stack is one sample.
	 */
	size = fmin((double)(divisor >= LEAST_PERIOD ? divisor : median), largest);
	return size >= (divisor >= LEAST_PERIOD ? LEAST_PERIOD : LEAST_UNEVEN_PERIOD) ? size : 1;
}

static struct grain grain_of_samples(const struct profile *profile)
{
	return (struct grain){ .size = (double)profile_count_of_one(profile) };
}

/* A whole run has exact counts besides its thinned events. A part has only the events' sums. */
static int find_count_per_event(const struct profile *profile, double *per_event)
{
	number_vec sums auto_vec = { 0 };
	double squares = 0;

	if (vec_resize(&sums, profile->samples.len))
		return -ENOMEM;
	vec_for_each(event, &profile->timeline.events) {
		sums.items[event->sample] += event->count;
		squares += (double)event->count * event->count;
	}
	for (size_t i = 0; i < sums.len; i++)
		if (sums.items[i] != profile->samples.items[i].count)
			return 0;
	*per_event = squares / (double)MAX(profile->total_count, 1);
	return 0;
}

static int find_grain(const struct profile *profile, bool are_microseconds, struct grain *grain)
{
	number_vec numbers auto_vec = { 0 };
	double size;
	bool of_weights = profile_has_weights(profile) &&
			  (size_t)profile->total_count <= profile->samples.len &&
			  profile->meta.sources[0].period <= 1;

	*grain = grain_of_samples(profile);
	if (profile->timeline.is_thinned)
		return find_count_per_event(profile, &grain->per_event);
	if (profile->meta.has_health)
		return 0;
	vec_for_each(sample, &profile->samples) {
		int64_t number = of_weights ? sample->weight : sample->count;

		if (number && vec_push(&numbers, number))
			return -ENOMEM;
	}
	vec_sort(&numbers, compare_numbers);
	size = numbers.len ? guess(&numbers, are_microseconds) : 1;
	if (size > grain->size)
		*grain = (struct grain){ size, .is_guessed = true, .of_weights = of_weights };
	return 0;
}

int grain_find(const struct profile *profile, struct grain *grain)
{
	return find_grain(profile, has_waits(profile), grain);
}

int grain_find_both(const struct profile *a, const struct profile *b, struct grain grains[2])
{
	const bool are_microseconds = has_waits(a) || has_waits(b);

	if (find_grain(a, are_microseconds, &grains[0]) ||
	    find_grain(b, are_microseconds, &grains[1]))
		return -ENOMEM;
	/* Two files of one unknown unit: if one is plainly samples, the other's numbers are round.
	 */
	if (profile_is_bare(a) && profile_is_bare(b) &&
	    grains[0].is_guessed != grains[1].is_guessed) {
		grains[0] = grain_of_samples(a);
		grains[1] = grain_of_samples(b);
	}
	return 0;
}

/* Repeatable random numbers for property tests: SplitMix64. */
#include <stdlib.h>

#include "runner.h"
#include "unit.h"

static uint64_t state;

void unit_random_seed(const char *test_name)
{
	const char *seed = getenv("KPROF_TEST_SEED");

	state = seed ? strtoull(seed, NULL, 0) : 0;
	for (; *test_name; test_name++)
		state = unit_random() ^ (unsigned char)*test_name;
}

uint64_t unit_random(void)
{
	uint64_t mixed = state += 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
	return mixed ^ mixed >> 31;
}

uint64_t unit_random_below(uint64_t limit)
{
	return limit ? unit_random() % limit : 0;
}

void unit_random_bytes(void *data, size_t size)
{
	unsigned char *bytes = data;

	for (size_t i = 0; i < size; i++)
		bytes[i] = (unsigned char)unit_random();
}

#include "store/directory/ages.h"

#include <fcntl.h>
#include <xxhash.h>

#include "base/io/file.h"

/* Naming a recording takes a moment, which must not start a new run each time. */
#define SAME_RUN_NS (2 * NS_PER_SEC)

static uint64_t checksum_of(const struct ages *ages)
{
	return XXH3_64bits(ages, offsetof(struct ages, checksum));
}

void ages_load(struct ages *ages, int store_fd, uint64_t first_ns, struct clock_reading now)
{
	auto_close int fd = file_open_in_root(store_fd, LAYOUT_AGES, false, NULL);

	if (fd < 0 || file_read_at(fd, ages, sizeof(*ages), 0) ||
	    ages->checksum != checksum_of(ages) || ages->run_count > AGES_RUNS_MAX)
		*ages = (struct ages){ .now_ns = first_ns, .advanced = now };
	ages_advance(ages, now);
}

int ages_save(const struct ages *ages, int store_fd)
{
	struct ages saved = *ages;

	saved.checksum = checksum_of(ages);
	return layout_overwrite(store_fd, LAYOUT_AGES, &saved, sizeof(saved));
}

void ages_advance(struct ages *ages, struct clock_reading now)
{
	ages->now_ns += surely_elapsed_ns(ages->advanced, now);
	ages->advanced = now;
}

static int64_t offset_of(const struct ages *ages, uint64_t number)
{
	for (size_t i = ages->run_count; i--;)
		if (ages->runs[i].first_number <= number)
			return ages->runs[i].offset_ns;
	return 0;
}

static uint64_t distance_ns(int64_t a, int64_t b)
{
	return (uint64_t)MAX(a, b) - (uint64_t)MIN(a, b);
}

static void remove_run(struct ages *ages, size_t index)
{
	struct ages_run *run = &ages->runs[index];

	memmove(run, run + 1, (--ages->run_count - index) * sizeof(*run));
}

/* The joined run takes the larger offset, so that no recording becomes older. */
static void join_closest_runs(struct ages *ages)
{
	struct ages_run *runs = ages->runs;
	size_t best = 1;

	for (size_t i = 2; i < ages->run_count; i++)
		if (distance_ns(runs[i - 1].offset_ns, runs[i].offset_ns) <
		    distance_ns(runs[best - 1].offset_ns, runs[best].offset_ns))
			best = i;
	runs[best - 1].offset_ns = MAX(runs[best - 1].offset_ns, runs[best].offset_ns);
	remove_run(ages, best);
}

void ages_add(struct ages *ages, const struct store_entry *entry, uint64_t duration_ns)
{
	int64_t offset_ns = (int64_t)(ages->now_ns - duration_ns - entry->start_ns);

	/* A number is given again if its recording could not be written, or was removed. */
	while (ages->run_count && ages->runs[ages->run_count - 1].first_number >= entry->number)
		ages->run_count--;
	if (distance_ns(offset_ns, offset_of(ages, entry->number)) <= SAME_RUN_NS)
		return;
	if (ages->run_count == AGES_RUNS_MAX)
		join_closest_runs(ages);
	ages->runs[ages->run_count++] = (struct ages_run){ entry->number, offset_ns };
}

void ages_forget_before(struct ages *ages, uint64_t first_number)
{
	while (ages->run_count > 1 && ages->runs[1].first_number <= first_number)
		remove_run(ages, 0);
}

uint64_t ages_get_ns(const struct ages *ages, const struct store_entry *entry)
{
	uint64_t start_ns = entry->start_ns + (uint64_t)offset_of(ages, entry->number);
	int64_t age_ns = (int64_t)(ages->now_ns - start_ns);

	return age_ns > 0 ? (uint64_t)age_ns : 0;
}

#include "recorder/rig.h"

#include <limits.h>

void rig_open(struct rig *rig, enum capture_mode mode)
{
	*rig = (struct rig){ .tape = made_tape(mode) };
	made_self(&rig->tape, RIG_PID);
	rig->replay = replay_new(&rig->tape);
	rig->options = replay_options(rig->replay);
	rig->options.resolver.no_dwarf = true;
}

void rig_start(struct rig *rig)
{
	REQUIRE_OK(recorder_start(&rig->options, &rig->recorder, &rig->subscription, NULL));
}

void rig_close(struct rig *rig)
{
	replay_hold_worker(rig->replay, false);
	recorder_free(rig->recorder);
	replay_free(rig->replay);
	tape_free(&rig->tape);
	profile_freep(&rig->profile);
}

void rig_play(struct rig *rig)
{
	if (!rig->recorder)
		rig_start(rig);
	replay_play(rig->replay);
}

const struct health *rig_take(struct rig *rig)
{
	profile_freep(&rig->profile);
	rig->profile = NULL;
	rig_play(rig);
	REQUIRE_OK(recorder_take(rig->recorder, rig->subscription, &rig->profile, NULL));
	return &rig->profile->health;
}

struct profile_sample rig_sum(const struct profile *profile, const char *function)
{
	struct profile_sample sum = { 0 };

	vec_for_each(sample, &profile->samples) {
		size_t depth;
		const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

		for (size_t i = 0; i < depth; i++) {
			if (strcmp(profile_location_name(profile,
							 &profile->locations.items[stack[i] - 1]),
				   function) != 0)
				continue;
			sum.count += sample->count;
			sum.weight += sample->weight;
			break;
		}
	}
	return sum;
}

unsigned int rig_count_open(const char *part)
{
	auto_closedir DIR *dir = opendir("/proc/self/fd");
	unsigned int count = 0;

	REQUIRE(dir);
	for (const struct dirent *entry; (entry = readdir(dir));) {
		char path[PATH_MAX] = { 0 };

		count += readlinkat(dirfd(dir), entry->d_name, path, sizeof(path) - 1) > 0 &&
			 strstr(path, part);
	}
	return count;
}

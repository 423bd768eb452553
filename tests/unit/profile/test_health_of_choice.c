#include "profile/health_of_choice.h"
#include "profile/made.h"
#include "unit.h"

/* 100 of a host's 1,000 samples, `cut` of them cut. The host lost 200, and cut 50. */
static struct profile *chosen_samples(int64_t cut)
{
	struct profile *profile = made_cpu(100);

	made_add(profile, "service_name=shop", "main;serve", 100 - cut);
	if (cut)
		made_add(profile, "service_name=shop", "[truncated];serve", cut);
	profile->health = (struct health){ .samples = 1000,
					   .lost = 200,
					   .complete_stacks = 950,
					   .target_cpu_ns = 77,
					   .causes = { [CAUSE_RING_FULL] = 200,
						       [CAUSE_MAX_DEPTH] = 50,
						       [CAUSE_PYTHON_UNSUPPORTED] = 9 } };
	return profile;
}

TEST(choice_has_its_own_stacks_and_the_hosts_share_of_losses)
{
	struct profile *profile auto_profile = chosen_samples(0);

	health_narrow_to_samples(profile);
	CHECK_EQ(profile->health.samples, 100);
	CHECK_EQ(profile->health.complete_stacks, 100);
	CHECK_EQ(profile->health.lost, 20);
	CHECK_EQ(profile->health.causes[CAUSE_RING_FULL], 20);
	CHECK_EQ(profile->health.causes[CAUSE_MAX_DEPTH], 0);
	CHECK_EQ(profile->health.causes[CAUSE_PYTHON_UNSUPPORTED], 0);
	CHECK_EQ(profile->health.target_cpu_ns, 0);
}

TEST(cut_stacks_of_a_choice_keep_their_cause_only_if_it_is_certain)
{
	static const uint64_t cases[][3] = {
		/* cut in the choice, cut for another cause in the host, expected */
		{ 10, 0, 10 },
		{ 50, 20, 30 },
		{ 10, 20, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct profile *profile auto_profile = chosen_samples((int64_t)cases[i][0]);

		profile->health.causes[CAUSE_MAX_DEPTH] -= cases[i][1];
		profile->health.causes[CAUSE_NO_UNWIND_INFO] = cases[i][1];
		health_narrow_to_samples(profile);
		CHECK_EQ(profile->health.complete_stacks, 100 - cases[i][0]);
		CHECK_EQ(profile->health.causes[CAUSE_MAX_DEPTH], cases[i][2]);
	}
}

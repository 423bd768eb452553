#include "store/sample_profile.h"

#include "unit.h"

struct profile *sample_profile_new(uint64_t start_ns)
{
	struct profile *profile = profile_new();

	REQUIRE(profile);
	REQUIRE_OK(profile_add_string(profile, "cpu", &profile->meta.type));
	REQUIRE_OK(profile_add_string(profile, "nanoseconds", &profile->meta.unit));
	profile->meta.start_ns = start_ns;
	profile->meta.has_health = true;
	return profile;
}

void sample_profile_add(struct profile *profile, const char *function, enum frame_kind kind,
			const char *const *labels)
{
	struct profile_sample sample = { .count = 1, .weight = 1000 };
	struct profile_location location = { .kind = kind };
	struct profile_line line = { 0 };
	label_vec list auto_vec = { 0 };
	uint32_t id;

	for (; labels && *labels; labels += 2)
		REQUIRE_OK(labels_set(&list, labels[0], labels[1]));
	REQUIRE_OK(labels_store(&list, profile, &sample.labels));
	REQUIRE_OK(profile_add_function(profile, function, NULL, NULL, &line.function));
	REQUIRE_OK(profile_add_lines(profile, &line, 1, &location.lines));
	REQUIRE_OK(profile_add_location(profile, &location, &id));
	REQUIRE_OK(profile_add_stack(profile, &id, 1, &sample.stack));
	REQUIRE_OK(profile_add_sample(profile, &sample));
	profile->health.samples++;
}

/* An unpacked profile.proto. */
#include "profile_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct profile *profile with_cleanup(profile_freep) = profile_new();

	if (!pprof_decode(cursor_over(data, size), &(struct read_options){ 0 }, profile, NULL))
		fuzz_check_profile(profile, size);
	return 0;
}

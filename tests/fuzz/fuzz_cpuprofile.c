/* Any file, as kprof report takes it. The seeds are V8's CPU profiles. */
#include "profile_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct profile *profile with_cleanup(profile_freep) = NULL;

	if (!fuzz_read_profile(data, size, &profile))
		fuzz_check_profile(profile, size);
	return 0;
}

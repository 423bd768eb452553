/* What a recorded profile says of itself: what was measured, of what, and where. */
#pragma once

#include "profile/profile.h"
#include "recorder/recorder.h"
#include "recorder/target.h"

/* All but the time and the command line. 0 or -ENOMEM. */
int describe_recording(struct profile *profile, const struct recorder_options *options,
		       const struct capture_plan *plan, const struct target *target);

/*
 * Fills in a recorded profile's metadata: what was measured and in which unit, of which target, on
 * which host, and with which options. A saved recording needs it to be shown, merged and compared,
 * and to be given advice that fits its run.
 */
#pragma once

#include "profile/profile.h"
#include "recorder/recorder.h"
#include "recorder/target.h"

/* All but the time and the command line. 0 or -ENOMEM. */
int describe_recording(struct profile *profile, const struct recorder_options *options,
		       const struct capture_plan *plan, const struct target *target);

/* The closing summary: how far a profile can be trusted, its cost, and what would improve it. */
#pragma once

#include "capture/options.h"
#include "profile/view/view.h"

/*
 * Logs it. Under -q only lost samples are mentioned. Frames that `view` hides cause no warning.
 * `capture` is NULL for a saved profile.
 */
void summary_print(const struct profile *profile, const struct view_options *view,
		   const struct capture_options *capture);

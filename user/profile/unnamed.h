/* Where a profile's frames without a name are: in how many samples, and in which files. */
#pragma once

#include "profile/view.h"

/* The samples with a frame that has no name for this cause, and that `view` does not hide. */
uint64_t unnamed_samples(const struct profile *profile, enum cause cause,
			 const struct view_options *view);

/*
 * Fills `files` with up to `max` files that have such frames, and returns how many. A sample counts
 * for the file of its innermost such frame, and the file with the most samples comes first.
 */
size_t unnamed_files(const struct profile *profile, enum cause cause,
		     const struct profile_mapping **files, size_t max);

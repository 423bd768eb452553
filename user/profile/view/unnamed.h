/*
 * A profile's frames without a name: how many, in how many samples, and in which files. A managed
 * program is judged by its own frames, so a runtime's plumbing (plumbing.h) is not counted.
 */
#pragma once

#include "profile/view/view.h"

/* Recounts health's frames, named frames and causes of missing names. Marks do not count. */
void unnamed_recount(struct profile *profile);

/* The samples with a frame that has no name for this cause, and that -U or -K does not hide. */
uint64_t unnamed_samples(const struct profile *profile, enum cause cause,
			 const struct view_options *view);

/*
 * Fills `files` with up to `max` files that have such frames, and returns how many. A sample counts
 * for the file of its innermost such frame, and the file with the most samples comes first.
 */
size_t unnamed_files(const struct profile *profile, enum cause cause,
		     const struct profile_mapping **files, size_t max);

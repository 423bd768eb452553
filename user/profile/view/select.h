/*
 * A view's filters applied to a profile itself. pprof files and recordings keep addresses, files
 * and labels, so they cannot be written from a view; they are written from a filtered copy.
 */
#pragma once

#include "profile/view/view.h"

/* Whether the options leave any sample or frame out. */
bool view_selects(const struct view_options *options);

/*
 * A copy with one source alone. Health is counted for a whole run, so the copy gets its own number
 * of samples and that share of the rest, but all of the time. The copies' counts and costs add up.
 */
int profile_select_source(const struct profile *profile, uint32_t source, struct profile **selected,
			  struct error *err);

/* A copy, with all sources, without the samples and frames that the options leave out. */
int profile_select(const struct profile *profile, const struct view_options *options,
		   struct profile **selected, struct error *err);

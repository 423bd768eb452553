/* --from and --to: a part of a recording's time, as the command line names it. */
#pragma once

#include "profile/range.h"

/* The texts are borrowed. One that is NULL or empty stands for the recording's start, or its end.
 */
struct part {
	const char *from, *to;
	bool is_excluded; /* all but that part is wanted */
};

static inline bool part_chooses(const struct part *part)
{
	return part->from || part->to;
}

/* STATUS_USAGE unless each text is a duration or a moment. */
int part_check(const struct part *part, struct error *err);

/* Replaces the profile with that part of it. `name` is for errors. */
int part_select(const struct part *part, const char *name, struct profile **profile,
		struct error *err);

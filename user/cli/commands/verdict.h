/* What `kprof diff` says on standard error: what it compared, what that cannot see, and the result.
 */
#pragma once

#include "profile/diff/diff.h"

#define VERDICT_NO_LIMIT (-1.0)

/*
 * `limit` is that of --fail-above, as a fraction. `other_builds` lists the files whose unnamed code
 * was compared as a whole, and may be empty. Returns 0, or STATUS_REGRESSION with its line in
 * `err`.
 */
int verdict_print(const struct diff *diff, double limit, const char *other_builds,
		  struct error *err);
